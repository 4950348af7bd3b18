"""Tests of the frame of the `fullbench` command."""
