"""The checks of `fullbench doctor` that need no sandbox. Each yields `hooks.Finding`s.

`basics` checks that the folders, the database and git can be used, `integrity` that the stored files and keys are
whole, and `deployment` that the settings suit a public site. It imports nothing else of `operations`.
"""
