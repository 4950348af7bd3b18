"""Tests of a run's status and of reading its results."""
