"""Fetches repositories into the cache and reads their commits. Start at `mirrors`, then `history`.

This package imports `mining.access`, and no models.
"""
