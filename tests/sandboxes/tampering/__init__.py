"""Tests of the screening of patches."""
