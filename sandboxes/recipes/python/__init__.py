"""The `python` recipe. Start at `recipe`.

`layout` says which files are tests. `declarations` reads what a project requires, `dependencies` locks and installs
that, and `interface` writes the interface notes. `runtime/` holds the programs that run in the sandbox.

This package imports the shared modules of `sandboxes.recipes`, and no other recipe.
"""
