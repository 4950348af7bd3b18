"""Tests of the helpers that have no models."""
