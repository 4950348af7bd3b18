"""Tests of what visitors see: pages, badges, feeds, downloads and the static export."""
