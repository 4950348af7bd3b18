"""Creates and renames benchmarks, and changes a private benchmark's settings.

Start with `create`. This folder may import `benchmarks.tasks`, `benchmarks.models` and the apps below `benchmarks`.
"""
