"""Fetches repositories into the cache and reads their commits. Start at `mirrors`, then `history`.

`linked_files` gathers a commit's submodules and Git LFS files.

This package imports `mining.access`, and no models.
"""
