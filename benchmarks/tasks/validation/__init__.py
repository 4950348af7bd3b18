"""Proves that a task is sound, and chooses the tests that decide it.

Start at `checks`, which lists the six checks, and `validator`, which runs them. `validation_actions` has the action and
the job, and `harness_search` tries other harnesses when the first one fails.

This package imports `preparation`, `grading` and the modules at the top of `benchmarks.tasks`.
"""
