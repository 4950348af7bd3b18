"""Tests that sweep the whole site: every URL's permissions, every tool, query counts, and every page in a browser."""
