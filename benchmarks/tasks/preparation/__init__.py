"""Splits a commit into hidden tests and a reference patch, and settles how the commit is built and tested.

Start at `task_preparer`. `safeguards` fits the harness to the commit so that a patch cannot get past its tests, and
`preparation_actions` builds environments ahead of validation. This package imports the modules at the top of
`benchmarks.tasks`, and none of its other folders.
"""
