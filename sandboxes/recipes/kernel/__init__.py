"""The `linux-kernel-kunit` recipe. Start at `recipe`.

Most of this package finds a kernel configuration that builds a commit's KUnit suites. `kbuild` says under which
condition a file is compiled, and `kconfig` how each symbol can be turned on. `solver` proposes settings that make the
condition hold, and `configuration` has the kernel's own Kconfig check each proposal. `build.sh` runs in the sandbox,
and its text is part of the harness.

This package imports the shared modules of `sandboxes.recipes`, and no other recipe.
"""
