"""Tests of the coding clients and their transcripts."""
