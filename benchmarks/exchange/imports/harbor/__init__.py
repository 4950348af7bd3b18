"""Imports a task that was written for Harbor, and not exported by Fullbench.

Start with `builder`. `needs` says what a task requires that a sandbox cannot give. `installs` moves the tools that a
test script installs to build time, with the help of `shell_parser`. `task_settings` reads task.toml and the Dockerfile.
"""
