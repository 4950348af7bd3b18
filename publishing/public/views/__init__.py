"""The Django views of the public site, none of which needs an account.

Start with `page_parts.serve_part`, which serves and caches everything under a page's address. These views may import
anything else in `publishing.public`.
"""
