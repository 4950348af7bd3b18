"""Tests of the pages on which a creator builds and runs a benchmark."""
