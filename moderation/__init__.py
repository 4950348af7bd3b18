"""Moderation: reports, takedowns, appeals and release review, and the Django admin in which staff decide them.

Start at `reports`, and follow a case through `takedowns` and `appeals`. `reviews` releases or declines a version, and
`decisions` holds what all of those share. The ways in are `admin/` for staff, `views` for the public, and `pages` and
`tools` for a benchmark's owner. It is the top app, so it may import any other.
"""
