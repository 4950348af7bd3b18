"""Dates a kernel's commits by their first posting to a mailing list. Start at `postings`; `lore` is the HTTP client.

This package imports `mining.models` and `mining.git`.
"""
