"""Tests of the agent tools of benchmarks."""
