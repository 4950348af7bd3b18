"""Tests of the signing key, and of checking a signed document with other people's tools."""
