"""Decides whether a patch solves a task. Start at `grader`; `patch_input` reads the patch for it.

This package imports `benchmarks.tasks.definitions` and `sandboxes`, and no models, so it works with no database.
"""
