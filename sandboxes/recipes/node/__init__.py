"""The `node` recipe. Start at `recipe`.

`layout` says which files are tests, and `scripts` which runner and build the package scripts call. `dependencies` reads
what one tree requires, and `environment` locks and installs that. `interface` writes the interface notes. `runtime/`
holds the programs that run in the sandbox.

This package imports the shared modules of `sandboxes.recipes`, and the python recipe's default toolchain for node-gyp.
"""
