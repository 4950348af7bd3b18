"""Tests of evaluations: their files, their plans, and the reuse of their cells."""
