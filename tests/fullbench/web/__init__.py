"""Tests of the web server's side."""
