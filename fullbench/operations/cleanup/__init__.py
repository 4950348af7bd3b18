"""Keeps a long-running site from filling its disk and its database.

`cache_pruning` limits the cache's size, `janitor` is the thread that calls it, and `retention` deletes old rows and
mail files. Of the rest of `operations`, it imports only `models`.
"""
