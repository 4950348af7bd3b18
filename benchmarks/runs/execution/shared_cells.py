"""Makes each cell of an evaluation run once, however many runs of its benchmark have it.

A cell is one setup on one task in one repetition. The first attempt to be graded gives its verdict to all the others.
"""

from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from benchmarks.models import Benchmark
from benchmarks.runs.costs import billing
from benchmarks.runs.models import GRADED_OUTCOMES, Attempt, Run
from benchmarks.runs.setup_facts import DEFAULT_LIMIT_MICRODOLLARS, DEFAULT_LIMIT_TOKENS
from fullbench.jobs.models import JobQuerySet, JobState

# How long an attempt waits before it looks again at a cell that another run is working on.
_RECHECK_DELAY = timedelta(seconds=10)


def reusable_verdicts(benchmark: Benchmark, only_cell: str = "") -> dict[str, int]:
    """Maps each of a benchmark's cells that has a reusable verdict to the id of the earliest attempt with such a
    verdict.

    A verdict is reusable if its attempt ran under a cost or token limit, or stayed below the default limits anyway. If
    `only_cell` is given, no other cell is looked up.
    """
    graded = _benchmark_attempts(benchmark).filter(outcome__in=GRADED_OUTCOMES, reused=None)
    graded = graded.filter(cell=only_cell) if only_cell else graded.exclude(cell="")
    # Newest first, so that the oldest attempt of a cell is the one that stays in the dictionary.
    rows = graded.order_by("-pk").values_list(
        "cell",
        "pk",
        "entrant__setup__data__limit_microdollars",
        "entrant__setup__data__limit_tokens",
        "graded__microdollars",
        "graded__traffic__usage",
    )
    return {
        cell: attempt_id
        for cell, attempt_id, limit, limit_tokens, cost, usage in rows
        if limit or limit_tokens or _is_within_default_limits(cost, usage)
    }


@transaction.atomic
def claim_cell(attempt: Attempt) -> bool:
    """Returns whether an evaluation's attempt, which a worker has just claimed, should run.

    Returns False if the same cell already has a verdict, which the attempt then reuses. It also returns False if
    another attempt is running the cell, and then queues this attempt again to wait.
    """
    benchmark = attempt.task.version.benchmark
    benchmark.lock()
    attempts = _benchmark_attempts(benchmark)
    this_claim = attempts.filter(pk=attempt.pk, epoch=attempt.epoch, state=JobState.RUNNING)
    if graded_id := reusable_verdicts(benchmark, attempt.cell).get(attempt.cell):
        _reuse_verdict(Attempt.objects.get(pk=graded_id), this_claim)
        return False
    if attempts.filter(cell=attempt.cell, state=JobState.RUNNING).exclude(pk=attempt.pk).exists():
        this_claim.update(state=JobState.QUEUED, lease=None, not_before=Now() + _RECHECK_DELAY)
        return False
    return True


def share_verdict(graded: Attempt) -> None:
    """Gives a graded attempt's verdict to the benchmark's queued and paused attempts of the same cell.

    Call this in the transaction that records the verdict.
    """
    if graded.cell:
        same_cell = _benchmark_attempts(graded.task.version.benchmark).filter(cell=graded.cell)
        _reuse_verdict(graded, same_cell.filter(state__in=[JobState.QUEUED, JobState.PAUSED]))


def _benchmark_attempts(benchmark: Benchmark) -> JobQuerySet[Attempt]:
    return JobQuerySet[Attempt](Attempt).filter(task__version__benchmark=benchmark)


def _reuse_verdict(graded: Attempt, attempts: QuerySet[Attempt]) -> None:
    """Finishes waiting attempts by giving them the verdict of an attempt already graded, and releases their credits."""
    ids = list(attempts.select_for_update(of=["self"]).values_list("pk", flat=True))
    Attempt.objects.filter(pk__in=ids).update(
        state=JobState.DONE,
        lease=None,
        error="",
        finished_at=Now(),
        reused=graded,
        outcome=graded.outcome,
        verdict=graded.verdict,
    )
    for run in Run.objects.filter(entrants__attempts__in=ids):
        billing.release(run, run.attempts().filter(pk__in=ids))


def _is_within_default_limits(cost: int | None, usage: dict[str, int] | None) -> bool:
    """Returns whether an attempt was under the default cost limit, or the default token limit if its cost is unknown.

    If so, its verdict can be reused even though the attempt ran with no limit.
    """
    if cost is not None:
        return cost < DEFAULT_LIMIT_MICRODOLLARS
    return sum((usage or {}).values()) < DEFAULT_LIMIT_TOKENS
