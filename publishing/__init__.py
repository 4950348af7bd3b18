"""Signed snapshots, the public site, verifying, and the quickstart."""
