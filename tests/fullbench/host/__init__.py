"""Tests of HTTP, the file store and the SQLite file."""
