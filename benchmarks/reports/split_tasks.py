"""Finds the tasks on which an evaluation's two leading setups split, with a patch of each to read side by side."""

from typing import NamedTuple

from benchmarks.reports.evaluation_scores import EvaluationScores
from benchmarks.runs.models import Attempt, Run
from benchmarks.scoring.tallies import Tally
from fullbench.host import storage

MAX_SHOWN = 5
_MAX_PATCH_BYTES = 20_000


class Side(NamedTuple):
    """One setup's result on a task, and an attempt that is typical of it."""

    setup: str
    passed: int
    valid: int
    attempt: Attempt

    @property
    def patch(self) -> bytes:
        """The start of the attempt's patch, which is empty if it changed nothing or was not kept."""
        graded = (self.attempt.reused or self.attempt).graded
        return storage.get(graded.patch)[:_MAX_PATCH_BYTES] if graded and graded.patch else b""


class Split(NamedTuple):
    ref: str
    title: str
    sides: tuple[Side, Side]

    def as_json(self) -> dict[str, object]:
        sides = [{"setup": s.setup, "passed": s.passed, "valid": s.valid, "attempt": s.attempt.pk} for s in self.sides]
        return {"task": self.ref, "sides": sides}


def find_splits(run: Run, scores: EvaluationScores) -> list[Split]:
    """Returns up to MAX_SHOWN such tasks, the widest split first. One side has a pass, and one a failure."""
    rows = scores.results.ranked[:2]
    if len(rows) < 2:
        return []
    first, second = tallies = [Tally(scores.setups[row.id].attempts) for row in rows]
    leads = {task: rate - second.rates[task] for task, rate in first.rates.items() if task in second.rates}
    splits = []
    for ref in sorted(filter(leads.get, leads), key=lambda task: (-abs(leads[task]), task))[:MAX_SHOWN]:
        attempts = run.attempts().filter(task__ref=ref).select_related("task__revision", "graded", "reused__graded")
        outcomes = ("passed", "failed") if leads[ref] > 0 else ("failed", "passed")
        one, other = (
            Side(
                row.name,
                tally.passes_by_task[ref],
                tally.valid_by_task[ref],
                attempts.filter(entrant__setup__data__name=row.name, outcome=outcome).earliest("repetition"),
            )
            for row, tally, outcome in zip(rows, tallies, outcomes, strict=True)
        )
        splits.append(Split(ref, one.attempt.task.revision.statement.partition("\n")[0].lstrip("# "), (one, other)))
    return splits
