"""The frame of the `fullbench` command. Each app keeps its own commands in its `management/commands/`.

`main` picks the command, `base.Command` runs it and reports its errors, `terminal` prints, and `files` reads what
people name or pipe in. Within `fullbench`, only `management` imports it.
"""
