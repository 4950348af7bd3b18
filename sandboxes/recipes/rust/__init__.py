"""The `rust` recipe. Start at `recipe`.

`layout` says which files are tests, and `packages` which crates they belong to. `environment` locks and compiles the
dependencies, and `features` chooses the features to test with. `upstream_tests` writes the hidden file that holds the
tests inside source files, and `interface` the interface notes. `runtime/` holds the programs that run in the sandbox.

This package imports the shared modules of `sandboxes.recipes`, `cargo`, and the python recipe's default toolchain.
"""
