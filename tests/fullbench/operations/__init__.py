"""Tests of installing, running and looking after a site."""
