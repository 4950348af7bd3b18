"""Grades mutants of a task's fix, and keeps count of those that its tests catch."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import islice

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading import grader
from benchmarks.tasks.grading.grader import FailureReason, Outcome, Verdict
from benchmarks.tasks.validation.mutants import Mutant
from sandboxes.workbench.base import Workbench

# Makes calls that each grade a mutant, at the same time where that is possible, and returns their results.
RunAll = Callable[[Sequence[Callable[[], Verdict]]], list[Verdict]]

# Each mutant that does not build still costs a build, so a series of mutants is given up after this many.
_MAX_UNBUILT = 30


class MutantGrader:
    """Grades mutants against one blueprint. The commit's own tests go first, since they catch most, and quickly.

    `own_files` are the commit's test files, and `pass_alone` the tests that pass when only those files are run.
    """

    def __init__(
        self,
        bench: Workbench,
        blueprint: Blueprint,
        own_files: Sequence[str],
        pass_alone: Collection[str],
        run_all: RunAll,
    ) -> None:
        # Whether the tests caught each mutant that builds, by its description.
        self.caught: dict[str, bool] = {}
        self.unbuilt_count = 0
        self._bench = bench
        self._run_all = run_all
        quick = blueprint.model_copy(
            update={
                "selection": tuple(own_files) or blueprint.selection,
                "fail_to_pass": tuple(test for test in blueprint.fail_to_pass if test in pass_alone),
                "pass_to_pass": (),
            }
        )
        self._blueprints = [blueprint] if quick.selection == blueprint.selection else [quick, blueprint]

    def try_mutants(self, mutants: Iterator[Mutant], count: int) -> None:
        """Grades mutants until `count` more have built, or there are none left. One that does not build is skipped."""
        wanted = len(self.caught) + count
        while self.unbuilt_count < _MAX_UNBUILT and (batch := list(islice(mutants, wanted - len(self.caught)))):
            verdicts = self._run_all([partial(self._grade, mutant) for mutant in batch])
            for mutant, verdict in zip(batch, verdicts, strict=True):
                if verdict.reason == FailureReason.BUILD_FAILED:
                    self.unbuilt_count += 1
                else:
                    self.caught[mutant.description] = verdict.outcome == Outcome.FAILED

    def _grade(self, mutant: Mutant) -> Verdict:
        for blueprint in self._blueprints:
            verdict = grader.grade_changes(self._bench, blueprint, mutant.changes)
            if verdict.outcome == Outcome.FAILED:
                break
        return verdict
