"""Tests of scoring, which need no database."""
