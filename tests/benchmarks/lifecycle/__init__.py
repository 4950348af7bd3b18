"""Tests of what spans a benchmark's whole life."""
