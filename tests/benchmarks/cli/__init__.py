"""Tests of the code that the commands share."""
