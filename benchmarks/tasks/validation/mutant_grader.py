"""Grades mutants of a task's fix, and keeps count of those that its tests catch."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading import grader
from benchmarks.tasks.grading.grader import FailureReason, Outcome, Verdict
from benchmarks.tasks.validation.mutants import Mutant
from fullbench.host.git import Change
from sandboxes.workbench.base import TestRun, Workbench

# Makes calls that each grade a mutant, at the same time where that is possible, and returns their results.
RunAll = Callable[[Sequence[Callable[[], Verdict]]], list[Verdict]]

# Each mutant that does not build still costs a build, so a series of mutants is given up after this many.
_MAX_UNBUILT = 30
# A mutant may loop for ever. Its first run is stopped after this many times what the fix took, and this many seconds.
_TIME_LIMIT_FACTOR = 5
_MIN_SECONDS = 20


class MutantGrader:
    """Grades mutants against one blueprint. The commit's own tests go first, since they catch most, and quickly.

    `own_files` are the commit's test files, and `own_run` is a run of only those files with the fix.
    """

    def __init__(
        self, bench: Workbench, blueprint: Blueprint, own_files: Sequence[str], own_run: TestRun, run_all: RunAll
    ) -> None:
        # Whether the tests caught each mutant that builds, by its description.
        self.caught: dict[str, bool] = {}
        self.mutants: dict[str, Mutant] = {}
        self.unbuilt_count = 0
        self._run_all = run_all
        pass_alone = own_run.passed()
        quick = blueprint.model_copy(
            update={
                "selection": tuple(own_files) or blueprint.selection,
                "fail_to_pass": tuple(test for test in blueprint.fail_to_pass if test in pass_alone),
                "pass_to_pass": (),
            }
        )
        seconds = min(bench.harness.test_seconds, _MIN_SECONDS + math.ceil(_TIME_LIMIT_FACTOR * own_run.result.seconds))
        quick_bench = replace(bench, harness=bench.harness.model_copy(update={"test_seconds": seconds}))
        is_whole = quick.selection == blueprint.selection
        self._stages = [(quick_bench, blueprint)] if is_whole else [(quick_bench, quick), (bench, blueprint)]

    def try_mutants(self, mutants: Iterator[Mutant], count: int, max_unbuilt: int = _MAX_UNBUILT) -> None:
        """Grades mutants until `count` more have built, or there are none left. One that does not build is skipped."""
        wanted = len(self.caught) + count
        untried = (mutant for mutant in mutants if mutant.description not in self.mutants)
        while self.unbuilt_count < max_unbuilt and (batch := list(islice(untried, wanted - len(self.caught)))):
            verdicts = self._run_all([partial(self.grade, mutant.changes) for mutant in batch])
            for mutant, verdict in zip(batch, verdicts, strict=True):
                self.mutants[mutant.description] = mutant
                if verdict.reason == FailureReason.BUILD_FAILED:
                    self.unbuilt_count += 1
                else:
                    self.caught[mutant.description] = verdict.outcome == Outcome.FAILED

    def grade(self, changes: Sequence[Change]) -> Verdict:
        """Returns the verdict on a changed fix. It is not counted."""
        for bench, blueprint in self._stages:
            verdict = grader.grade_changes(bench, blueprint, changes)
            if verdict.outcome == Outcome.FAILED:
                break
        return verdict
