"""Tests of how agent tools are called."""
