"""Tests that the scripted provider speaks as the real ones do."""
