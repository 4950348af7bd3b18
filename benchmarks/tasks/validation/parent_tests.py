"""Tells apart the tests that need the fix from those that only failed to compile beside them."""

import threading
from collections.abc import Collection
from dataclasses import replace

from benchmarks.tasks.preparation.task_preparer import PreparedTask
from sandboxes.workbench.base import TestRun
from sandboxes.workbench.reports import Status, file_of


class ParentTests:
    """The parent commit's own tests, which are run without the hidden files and at most once for each set of files.

    In a compiled language, a hidden test that uses a new name fails its whole package. The tests in that package which
    passed on the parent guard against regressions, and do not show that the work was done.
    """

    def __init__(self, task: PreparedTask) -> None:
        self._task = task
        self._passed: dict[tuple[str, ...], set[str]] = {}
        self._lock = threading.Lock()

    def credit_passes(self, run: TestRun, except_in: Collection[str] = ()) -> TestRun:
        """Returns a run without the fix in which each test that did not compile is passed if it passed on the parent.

        Tests in the files `except_in` keep their failures.
        """
        if not self._task.recipe.compiles_tests:
            return run
        uncompiled = {test for test, status in run.statuses.items() if "::" not in test and status == "failed"}
        old_files = tuple(path for path in sorted(uncompiled) if path in self._task.project.before)
        if not old_files:
            return run
        with self._lock:
            if old_files not in self._passed:
                self._passed[old_files] = self._task.bench.run_tests((), (), old_files).passed()
        credited_files = uncompiled.difference(except_in)
        credited: dict[str, Status] = {
            test: "passed" for test in self._passed[old_files] if file_of(test) in credited_files
        }
        return replace(run, statuses={**credited, **run.statuses})
