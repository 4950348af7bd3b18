"""Runs a prepared task's tests without and with its fix."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TypeVar

from benchmarks.tasks.grading import grader, patch_input
from benchmarks.tasks.preparation.task_preparer import PreparedTask
from benchmarks.tasks.validation import parallel_runs
from benchmarks.tasks.validation.parent_tests import ParentTests
from sandboxes.harness import ReportFormat, path_matcher
from sandboxes.workbench.base import TestRun
from sandboxes.workbench.compile_cache import CompileCache
from sandboxes.workbench.reports import file_of

T = TypeVar("T")


class TaskRunner:
    """Makes the test runs of one validation. Each has a fresh sandbox, and may reuse what an earlier one compiled."""

    def __init__(self, task: PreparedTask) -> None:
        self.task = task
        self.bench = replace(task.bench, compile_cache=CompileCache())
        # The files in which a test that does not compile counts as failing, even if it passed on the parent.
        self.rewritten_files: Sequence[str] = ()
        self._blueprint = task.blueprint
        self._parent_tests = ParentTests(task)
        reference = grader.reference_patch(self.bench, task.blueprint)
        # The changes of the upstream fix that grading keeps.
        self.fix = patch_input.read_changes(self.bench, task.blueprint, reference).kept

    def run_before_fix(self, files: Sequence[str]) -> TestRun:
        """Runs test files, or the whole suite if none are given, on the base tree."""
        run = self.bench.run_tests((), self._blueprint.hidden, files)
        return self._only_hidden_tests(self._parent_tests.credit_passes(run, self.rewritten_files))

    def run_after_fix(self, files: Sequence[str], seconds: int = 0) -> TestRun:
        """Runs test files, or the whole suite if none are given, with the upstream fix."""
        return self._only_hidden_tests(self.bench.run_tests(self.fix, self._blueprint.hidden, files, seconds))

    def run_all(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """Makes calls that each run tests, at the same time where that is possible, and returns their results."""
        # A large build uses every core by itself.
        return [call() for call in calls] if self.task.recipe.is_large else parallel_runs.run_all(calls)

    def start_before_fix(self, files: Sequence[str]) -> AbstractContextManager[Callable[[], TestRun]]:
        """Opens a block in which a run without the fix may already be under way. It yields a function that gets it."""
        run = partial(self.run_before_fix, files)
        return nullcontext(run) if self.task.recipe.is_large else parallel_runs.start_early(run)

    def _only_hidden_tests(self, run: TestRun) -> TestRun:
        """Returns a test run's results for the tests in protected files only.

        A patch could edit any other test, such as a doctest, so such a test cannot judge the patch.
        """
        if self._blueprint.harness.report == ReportFormat.JUNIT:
            # A JUnit report does not say which file a test is in.
            return run
        if self.task.recipe.has_inline_tests:
            # The runner puts upstream's tests in place of a patch's own, wherever they are.
            return run
        hidden_files = set(filter(path_matcher(self._blueprint.harness.protected), set(map(file_of, run.statuses))))
        statuses = {test: status for test, status in run.statuses.items() if file_of(test) in hidden_files}
        return replace(run, statuses=statuses)
