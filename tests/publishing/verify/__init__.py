"""Tests of `fullbench verify`."""
