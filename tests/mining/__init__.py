"""Tests of sources and of mining their commits."""
