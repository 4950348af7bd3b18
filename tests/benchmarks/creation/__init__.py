"""Tests of creating benchmarks and changing their settings."""
