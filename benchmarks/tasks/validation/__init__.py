"""Proves that a task is valid, chooses the tests that decide it, and gathers the evidence for its grade.

Start at `checks`, which lists the checks, and `validator`, which runs them. It has `task_runner` run the tests, and
`selection` choose their files. `validation_actions` has the action and the job, and `harness_search` tries other
harnesses when the first one fails. `evidence_gathering` then tries other right fixes (`demands`) and more wrong ones
(`strength`).

This package imports `specs`, `preparation`, `grading` and the modules at the top of `benchmarks.tasks`.
"""
