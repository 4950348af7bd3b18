"""Tests of backing up, restoring and repairing."""
