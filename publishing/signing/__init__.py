"""Signing: the site's key, the signed documents in storage, and the append-only publication log.

Start with `documents.sign_and_store`. Within `publishing`, this package imports only `models` and `snapshot`.
"""
