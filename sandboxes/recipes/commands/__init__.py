"""The recipe of a benchmark that brings its own commands, or its own Dockerfile. Start at `recipe`.

It is not in `RECIPES`, because each instance is made from a benchmark's `settings`. `dependencies` builds the
environment, and `canaries` writes the canary.

This package imports the shared modules of `sandboxes.recipes`, and borrows from the python and node recipes.
"""

RECIPE_NAME = "commands"
