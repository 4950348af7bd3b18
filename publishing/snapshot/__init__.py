"""The formats of the documents that a site signs, and the pure functions that read them.

Start with `formats.Snapshot`, which holds everything that a public page shows. This package makes no query and imports
nothing else from `publishing`.
"""
