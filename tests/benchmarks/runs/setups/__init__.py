"""Tests of resolving entrants, their keys and their prompts."""
