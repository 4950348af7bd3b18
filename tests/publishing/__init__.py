"""Tests of `publishing`. `format-1/` holds signed documents that must verify and render for ever."""
