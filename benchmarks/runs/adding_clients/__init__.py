"""Adds a client to a workspace from its manifest: `actions` records it, and `job` locks, installs and checks it."""
