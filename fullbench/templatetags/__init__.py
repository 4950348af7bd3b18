"""Template tags and filters. Those in `pages` are built in, so no template needs to load them."""
