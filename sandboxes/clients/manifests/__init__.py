"""Clients that a YAML manifest describes: those in `shipped/`, and a workspace's own.

Start with `schema`, the manifest's keys. `packages` locks and installs what it names, and `client` starts it.
"""
