"""Tests of exports: their folders, their verifier and their transcripts."""
