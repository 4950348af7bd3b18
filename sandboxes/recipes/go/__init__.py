"""The recipe for Go modules. Start at `recipe`.

`layout` tells tests from code, `modules` chooses the modules to test, `releases` the version of Go, and `build_tags`
the tags. `dependencies` describes the environment, and `interface` writes the interface notes. The programs that run
in a sandbox are in `runtime/`.
"""
