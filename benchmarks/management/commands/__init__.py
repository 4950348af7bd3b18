"""The `fullbench` commands that act on benchmarks, one module for each.

A command parses its options, calls actions through `benchmarks.cli`, and returns the fields for `--json`.
"""
