"""Creates and renames benchmarks, and changes their settings.

Start with `create`. This folder may import `benchmarks.tasks`, `benchmarks.models` and the apps below `benchmarks`.
"""
