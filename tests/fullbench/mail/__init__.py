"""Tests of outgoing email."""
