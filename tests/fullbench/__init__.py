"""Tests of the base app, in the same folders as its source."""
