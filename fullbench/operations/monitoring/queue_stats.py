"""How the queue stands, for the admin and for metrics."""

from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Count, Max, Min, Q
from django.db.models.functions import Now
from django.utils import timezone

from fullbench.jobs.kinds import JOB_KINDS
from fullbench.jobs.models import JobState


@dataclass(frozen=True)
class Line:
    """Of one kind of job. `done` and `failed` are of the last hour."""

    kind: str
    title: str
    lane: str
    queued: int
    running: int
    paused: int
    done: int
    failed: int
    # For how long some have waited with none running or ending. A run's attempts are all written down at its start.
    stalled_seconds: int
    last_error: str


def lines() -> list[Line]:
    found, lately = [], Q(finished_at__gt=Now() - timedelta(hours=1))
    for kind in JOB_KINDS.values():
        jobs, names = kind.jobs(), kind.model._meta
        sizes = jobs.aggregate(
            **{state: Count("pk", filter=Q(state=state)) for state in ("queued", "running", "paused")},
            **{state: Count("pk", filter=Q(state=state) & lately) for state in ("done", "failed")},
            ended=Max("finished_at"),
        )
        ended, oldest = sizes.pop("ended"), jobs.due().aggregate(oldest=Min("created_at"))["oldest"]
        stalled = timezone.now() - max(oldest, ended or oldest) if oldest and not sizes["running"] else timedelta()
        troubled = jobs.filter((lately & Q(state=JobState.FAILED)) | Q(state=JobState.QUEUED, faults__gt=0))
        found.append(
            Line(
                kind=str(names.model_name),
                title=str(names.verbose_name_plural).capitalize(),
                lane=kind.lane,
                stalled_seconds=max(0, round(stalled.total_seconds())),
                last_error=troubled.order_by("pk").values_list("error", flat=True).last() or "",
                **sizes,
            )
        )
    return found
