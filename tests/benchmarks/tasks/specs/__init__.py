"""Tests of drafting, checking and approving specs."""
