"""Tests of reaching and reading git repositories."""
