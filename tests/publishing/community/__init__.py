"""Tests of forks, contributions and followers."""
