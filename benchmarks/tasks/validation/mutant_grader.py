"""Grades mutants of a task's fix, and keeps count of those that its tests catch."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading import grader
from benchmarks.tasks.grading.grader import FailureReason, Outcome, Verdict
from benchmarks.tasks.validation.mutants import Mutant
from benchmarks.tasks.validation.task_runner import TaskRunner
from fullbench.host.git import Change
from sandboxes.workbench.base import TestRun, Workbench

# Makes calls that each grade a mutant, at the same time where that is possible, and returns their results.
RunAll = Callable[[Sequence[Callable[[], Verdict]]], list[Verdict]]

# Each mutant that does not build still costs a build, so a series of mutants is given up after this many.
_MAX_UNBUILT = 30
# A mutant may loop for ever. Its first run is stopped after this many times what the fix took, and this many seconds.
_TIME_LIMIT_FACTOR = 5
_MIN_SECONDS = 20
# A wrong line in one of these often fails the build's type check, although the tests can load it.
_TYPE_CHECKED_SUFFIXES = (".ts", ".cts", ".mts", ".tsx")


class _Stage(NamedTuple):
    """One test run of a mutant. A mutant that passes it goes on to the next, which takes longer."""

    bench: Workbench
    blueprint: Blueprint

    def grade(self, changes: Sequence[Change]) -> Verdict:
        return grader.grade_changes(self.bench, self.blueprint, changes)


class MutantGrader:
    """Grades mutants against one blueprint. The commit's own tests go first, since they catch most, and quickly.

    `own_files` are the commit's test files, and `own_run` is a run of only those files with the fix.
    """

    def __init__(self, runner: TaskRunner, blueprint: Blueprint, own_files: Sequence[str], own_run: TestRun) -> None:
        # Whether the tests caught each mutant that builds, by its description.
        self.caught: dict[str, bool] = {}
        self.mutants: dict[str, Mutant] = {}
        self.unbuilt_count = 0
        self._runner = runner
        bench = runner.bench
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
        self._quick_stage = _Stage(quick_bench, quick)
        if quick.selection == blueprint.selection:
            self._stages = [_Stage(quick_bench, blueprint)]
        else:
            self._stages = [self._quick_stage, _Stage(bench, blueprint)]

    def try_mutants(self, mutants: Iterator[Mutant], count: int, max_unbuilt: int = _MAX_UNBUILT) -> None:
        """Grades mutants until `count` more have built, or there are none left. One that does not build is skipped."""
        wanted = len(self.caught) + count
        untried = (mutant for mutant in mutants if mutant.description not in self.mutants)
        while self.unbuilt_count < max_unbuilt and (batch := list(islice(untried, wanted - len(self.caught)))):
            calls = [partial(_grade_in_stages, self._stages_for(mutant), mutant.changes) for mutant in batch]
            for mutant, verdict in zip(batch, self._runner.run_all(calls), strict=True):
                self.mutants[mutant.description] = mutant
                if verdict.reason == FailureReason.BUILD_FAILED:
                    self.unbuilt_count += 1
                else:
                    self.caught[mutant.description] = verdict.outcome == Outcome.FAILED

    def grade(self, changes: Sequence[Change]) -> Verdict:
        """Returns the verdict on a changed fix. It is not counted."""
        return _grade_in_stages(self._stages, changes)

    def _stages_for(self, mutant: Mutant) -> list[_Stage]:
        # A fix that lacks a whole part often does not build, and must not then count as caught. So it is always built.
        has_wrong_line = mutant.kind is not None
        if has_wrong_line and self._stage_without_set_up:
            return [self._stage_without_set_up, *self._stages]
        return self._stages

    @cached_property
    def _stage_without_set_up(self) -> _Stage | None:
        """A stage that runs the commit's own tests on what the base tree's set-up made, or None if they need more.

        Many projects build before their tests, although the tests load the source. That is so if the upstream fix
        passes this stage. A mutant that fails it is then caught, and need not be built.
        """
        bench, blueprint = self._quick_stage
        task = self._runner.task
        if "*" not in bench.harness.set_up_inputs or task.recipe.is_large:
            return None
        if any(path.endswith(_TYPE_CHECKED_SUFFIXES) for path in task.code_files):
            return None
        stage = _Stage(replace(bench, harness=bench.harness.model_copy(update={"set_up_inputs": ()})), blueprint)
        return stage if stage.grade(self._runner.fix).outcome == Outcome.PASSED else None


def _grade_in_stages(stages: Sequence[_Stage], changes: Sequence[Change]) -> Verdict:
    """Returns the verdict of the first stage that the changes fail, or else that of the last stage."""
    for stage in stages:
        verdict = stage.grade(changes)
        if verdict.outcome == Outcome.FAILED:
            break
    return verdict
