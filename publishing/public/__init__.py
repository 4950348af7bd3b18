"""What visitors see: the public site, and its copy as static files.

Start with `parts.PARTS`, the table of everything under a page's address. Each part is rendered (`render/`) from an
`editions.Edition` and a `links.Links`, and is then served (`views/`) or written to a folder (`static_export`).
Within `publishing`, this package imports `community` and what lies below it.
"""
