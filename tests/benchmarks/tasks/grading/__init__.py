"""Tests of the verdicts on patches."""
