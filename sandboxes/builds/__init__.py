"""Builds what a sandbox needs before any test runs: toolchains, a project's dependencies, and Dockerfile images.

These are the only sandboxes that reach a package index, and they do so through the build proxy. Start with
`environments`, which installs a project's lock and caches the result as layers. `errors` decides whose fault a failed
build is. This package may import `backends`, `network`, `harness`, `protocol` and `images`.
"""
