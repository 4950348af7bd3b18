"""Tests of pruning the cache and deleting old rows."""
