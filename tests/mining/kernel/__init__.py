"""Tests of mining a kernel."""
