"""The recipe of a private benchmark that brings its own commands, or its own Dockerfile. Start at `recipe`.

It is not in `RECIPES`, because each instance is made from a benchmark's `settings`. `dependencies` builds the
environment, `canaries` writes the canary, and `runner_files` finds the scripts that a patch may not change.

This package imports the shared modules of `sandboxes.recipes`, and borrows from the python and node recipes.
"""

RECIPE_NAME = "commands"
