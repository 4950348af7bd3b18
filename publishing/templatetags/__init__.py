"""Template tags and filters for the public pages. Load them with `{% load public %}`."""
