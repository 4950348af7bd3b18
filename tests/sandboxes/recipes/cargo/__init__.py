"""Tests of what recipes need in order to build with Cargo."""
