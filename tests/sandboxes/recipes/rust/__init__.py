"""Tests of the rust recipe."""
