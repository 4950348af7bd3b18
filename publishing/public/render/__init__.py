"""Functions that render one part of a public page: HTML, the badge, social cards, feeds and downloads.

Each takes an `Edition` and `Links`, never a request, so the site, an export and a preview all share them. Start with
`front_page.render_front_page`. Within `publishing.public`, this package imports only `editions` and `links`.
"""
