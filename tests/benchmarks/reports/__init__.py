"""Tests of leaderboards and evaluation reports."""
