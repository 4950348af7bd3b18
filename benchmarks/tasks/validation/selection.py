"""Chooses the test files that grading will run."""

from typing import NamedTuple

from benchmarks.tasks.validation.task_runner import TaskRunner
from benchmarks.tasks.validation.valid_runs import FirstRuns
from sandboxes.protocol import StopReason
from sandboxes.workbench.base import TestRun
from sandboxes.workbench.reports import file_of


class Selection(NamedTuple):
    """The test files that grading will run."""

    files: list[str]
    # The whole suite did not end in time, so fewer tests guard against regressions.
    is_suite_too_slow: bool = False
    # The runs of these files that have been made so far, without and with the fix.
    before: tuple[TestRun, ...] = ()
    after: tuple[TestRun, ...] = ()


def choose_selection(runner: TaskRunner, first: FirstRuns) -> Selection:
    """Returns the largest set of test files that finishes within the recipe's time limit.

    That is the whole suite, or else the test files related to the commit, or else only the commit's test files.
    """
    selection = _largest_in_time(runner, first) if first.files else Selection(sorted(files_with_passes(first.after)))
    if selection.files == first.files:
        return selection._replace(before=(first.before,), after=(first.after,))
    return selection


def files_with_passes(run: TestRun) -> set[str]:
    return set(map(file_of, run.passed()))


def _largest_in_time(runner: TaskRunner, first: FirstRuns) -> Selection:
    task = runner.task
    max_seconds = task.recipe.max_suite_seconds
    if first.after.result.seconds >= max_seconds:
        return Selection(first.files, is_suite_too_slow=True)
    whole_suite: list[str] = []
    related = task.recipe.tests_for(task.project, [*task.test_files, *task.code_files])
    is_too_slow = False
    for candidate in (whole_suite, related):
        if candidate == first.files:
            continue
        with runner.start_before_fix(candidate) as get_before:
            after = runner.run_after_fix(candidate, max_seconds)
            is_too_slow |= after.result.stopped == StopReason.TIME
            passing_files = files_with_passes(after)
            if not passing_files or after.result.stopped:
                continue
            files = sorted(passing_files.union(first.files))
            if files == first.files or not passing_files.issuperset(first.files):
                return Selection(files, is_too_slow)
            return Selection(files, is_too_slow, (get_before(),), (after,))
    return Selection(first.files, is_too_slow)
