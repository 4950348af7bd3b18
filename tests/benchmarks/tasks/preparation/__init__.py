"""Tests of a task's environment and safeguards."""
