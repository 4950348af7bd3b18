"""An evaluation's cell runs once, however many runs of its benchmark have it."""

from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from benchmarks.models import Benchmark
from benchmarks.runs.costs import billing
from benchmarks.runs.models import GRADED_OUTCOMES, Attempt, Run
from benchmarks.runs.setup_facts import DEFAULT_LIMIT_MICRODOLLARS, DEFAULT_LIMIT_TOKENS
from fullbench.jobs.models import JobQuerySet, JobState

# How long an attempt waits before it looks again at a cell that another run is working on.
_WAIT = timedelta(seconds=10)


def reusable_verdicts(benchmark: Benchmark, cells: Q | None = None) -> dict[str, int]:
    """Returns, for each cell that has a verdict to reuse, the id of the first attempt that got one."""
    graded = _attempts_of(benchmark).filter(cells or ~Q(cell=""), outcome__in=GRADED_OUTCOMES, reused=None)
    columns = ("cell", "pk", "entrant__setup__data__limit_microdollars", "entrant__setup__data__limit_tokens")
    rows = graded.order_by("-pk").values_list(*columns, "graded__microdollars", "graded__traffic__usage")
    return {
        cell: pk
        for cell, pk, limit, limit_tokens, cost, usage in rows
        if limit or limit_tokens or _is_within_default_limits(cost, usage)
    }


@transaction.atomic
def claim_cell(attempt: Attempt) -> bool:
    """Returns whether a claimed attempt may run its cell. If not, it has the cell's verdict, or waits for that."""
    benchmark = attempt.task.version.benchmark
    benchmark.lock()
    own = _attempts_of(benchmark).filter(pk=attempt.pk, epoch=attempt.epoch, state=JobState.RUNNING)
    if first := reusable_verdicts(benchmark, Q(cell=attempt.cell)).get(attempt.cell):
        _reuse(Attempt.objects.get(pk=first), own)
        return False
    if _attempts_of(benchmark).filter(cell=attempt.cell, state=JobState.RUNNING).exclude(pk=attempt.pk).exists():
        own.update(state=JobState.QUEUED, lease=None, not_before=Now() + _WAIT)
        return False
    return True


def share_verdict(graded: Attempt) -> None:
    """Gives a new verdict to the other runs that wait for its cell. Call it in the transaction that records it."""
    if graded.cell:
        others = _attempts_of(graded.task.version.benchmark).filter(cell=graded.cell)
        _reuse(graded, others.filter(state__in=[JobState.QUEUED, JobState.PAUSED]))


def _attempts_of(benchmark: Benchmark) -> JobQuerySet[Attempt]:
    return JobQuerySet[Attempt](Attempt).filter(task__version__benchmark=benchmark)


def _reuse(graded: Attempt, attempts: QuerySet[Attempt]) -> None:
    ids = list(attempts.select_for_update(of=["self"]).values_list("pk", flat=True))
    verdict = {"reused": graded, "outcome": graded.outcome, "verdict": graded.verdict}
    Attempt.objects.filter(pk__in=ids).update(state=JobState.DONE, lease=None, error="", finished_at=Now(), **verdict)
    for run in Run.objects.filter(entrants__attempts__in=ids):
        billing.release(run, run.attempts().filter(pk__in=ids))


def _is_within_default_limits(cost: int | None, usage: dict[str, int] | None) -> bool:
    """Whether an attempt that ran with no limit would have gone just the same under today's default."""
    if cost is not None:
        return cost < DEFAULT_LIMIT_MICRODOLLARS
    return sum((usage or {}).values()) < DEFAULT_LIMIT_TOKENS
