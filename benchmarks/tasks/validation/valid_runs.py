"""The test runs that a validation hands on, so that gathering evidence need not repeat them."""

from typing import NamedTuple

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.preparation.task_preparer import PreparedTask
from benchmarks.tasks.validation.mutant_grader import MutantGrader, RunAll
from sandboxes.workbench.base import TestRun


class FirstRuns(NamedTuple):
    """The test files of a task's commit, with the results of first running them without and with the fix."""

    files: list[str]
    before: TestRun
    after: TestRun


class ValidRuns(NamedTuple):
    """A valid task, with its first runs and the mutants that have been graded so far."""

    task: PreparedTask
    blueprint: Blueprint
    first: FirstRuns
    grading: MutantGrader
    run_all: RunAll
    # How long it takes to validate the task, once its environment is built.
    seconds: float
    # The whole suite did not end in time, so the task runs only a part of it.
    is_suite_too_slow: bool = False
