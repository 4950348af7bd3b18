"""Specs, validation and grading."""
