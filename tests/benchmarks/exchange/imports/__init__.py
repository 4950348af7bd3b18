"""Tests of imports: finding, reading and building other runners' tasks."""
