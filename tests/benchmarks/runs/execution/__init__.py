"""Tests of the attempt and probe jobs."""
