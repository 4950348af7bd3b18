"""Versions, the catalogue, entrants and attempts."""
