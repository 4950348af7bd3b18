"""Tests of the checks that make a task valid."""
