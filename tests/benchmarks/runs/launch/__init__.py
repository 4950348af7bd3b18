"""Tests of planning, estimating and starting runs and pilots."""
