"""Tests of `fullbench doctor`."""
