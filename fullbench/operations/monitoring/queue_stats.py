"""Counts the jobs of each kind by their state, for the admin's page of workers and for the metrics."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, Max, Min, Q
from django.db.models.functions import Now
from django.utils import timezone

from fullbench.jobs.kinds import JOB_KINDS, JobKind, Lane
from fullbench.jobs.models import JobQuerySet, JobState

OPEN_STATES = (JobState.QUEUED, JobState.RUNNING, JobState.PAUSED)
ENDED_STATES = (JobState.DONE, JobState.FAILED)


@dataclass(frozen=True)
class QueueStats:
    """The number of jobs of one kind in each state, with how long they have been stalled and their latest error.

    `done` and `failed` count only the jobs that ended in the last hour.
    """

    kind: str
    title: str
    lane: Lane
    queued: int
    running: int
    paused: int
    done: int
    failed: int
    # For how long jobs have been due while none was running or ending.
    stalled_seconds: int
    last_error: str


def stats_by_kind() -> list[QueueStats]:
    """Returns, for each kind of job, its counts by state, how long it has been stalled, and its latest error."""
    return [_stats_of(kind) for kind in JOB_KINDS.values()]


def _stats_of(kind: JobKind[Any]) -> QueueStats:
    jobs = kind.jobs()
    in_last_hour = Q(finished_at__gt=Now() - timedelta(hours=1))
    counts = jobs.aggregate(
        **{state.value: Count("pk", filter=Q(state=state)) for state in OPEN_STATES},
        **{state.value: Count("pk", filter=Q(state=state) & in_last_hour) for state in ENDED_STATES},
        last_finished_at=Max("finished_at"),
    )
    last_finished_at = counts.pop("last_finished_at")
    with_errors = jobs.filter((in_last_hour & Q(state=JobState.FAILED)) | Q(state=JobState.QUEUED, faults__gt=0))
    return QueueStats(
        kind=str(kind.model._meta.model_name),
        title=str(kind.model._meta.verbose_name_plural).capitalize(),
        lane=kind.lane,
        stalled_seconds=0 if counts["running"] else _stalled_seconds(jobs, last_finished_at),
        last_error=with_errors.order_by("pk").values_list("error", flat=True).last() or "",
        **counts,
    )


def _stalled_seconds(jobs: JobQuerySet[Any], last_finished_at: datetime | None) -> int:
    oldest_due = jobs.due().aggregate(oldest=Min("created_at"))["oldest"]
    if not oldest_due:
        return 0
    # A job's age alone would mislead, since all of a run's attempts are created at its start.
    since: datetime = max(oldest_due, last_finished_at or oldest_due)
    return max(0, round((timezone.now() - since).total_seconds()))
