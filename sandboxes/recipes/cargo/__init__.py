"""What any recipe needs in order to build with Cargo. The `rust` recipe is built on it.

`toolchain` chooses the compiler, and `workspaces` reads a tree's manifests. `crates` locks the crates that they need,
and installs those for offline use. `runtime/` holds the programs that do so in a sandbox.
"""
