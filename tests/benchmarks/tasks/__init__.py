"""Tests of specs, preparation, validation and grading."""
