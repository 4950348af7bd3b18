from datetime import timedelta
from typing import Self, TypeVar

from django.db import models
from django.db.models import Count, Min, Q
from django.db.models.functions import Now
from django.utils import timezone

from fullbench.errors import NextStep

J = TypeVar("J", bound="Job")


class JobState(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"
    PAUSED = "paused"


class JobQuerySet(models.QuerySet[J]):
    def unfinished(self) -> Self:
        return self.filter(state__in=[JobState.QUEUED, JobState.RUNNING])

    def open(self) -> Self:
        """The unfinished ones, and those that are paused."""
        return self.filter(state__in=[JobState.QUEUED, JobState.RUNNING, JobState.PAUSED])

    def cancel(self) -> int:
        """Cancels the open ones, and returns how many. A worker stops one that it holds at its next heartbeat."""
        return self.open().update(state=JobState.CANCELLED, lease=None, finished_at=Now())

    def due(self) -> Self:
        return self.filter(Q(not_before=None) | Q(not_before__lte=Now()), state=JobState.QUEUED)

    def seconds_left(self) -> float | None:
        """At the pace of the last half hour. None until that is known."""
        lately = Q(state=JobState.DONE, finished_at__gt=timezone.now() - timedelta(minutes=30))
        seen = self.aggregate(ended=Count("pk", filter=lately), first=Min("finished_at", filter=lately))
        if seen["ended"] < 2:
            return None
        return float(self.unfinished().count() * (timezone.now() - seen["first"]).total_seconds() / (seen["ended"] - 1))

    def expired(self) -> Self:
        return self.filter(state=JobState.RUNNING, lease__lt=Now())


class Job(models.Model):
    state = models.CharField(max_length=10, choices=JobState, default=JobState.QUEUED, db_index=True)
    epoch = models.PositiveIntegerField(default=0, help_text="Raised by each claim; only its holder may write.")
    lease = models.DateTimeField(null=True)
    not_before = models.DateTimeField(null=True)
    faults = models.PositiveIntegerField(default=0, help_text="Tries that ended in an error.")
    lapses = models.PositiveIntegerField(default=0, help_text="Tries whose worker was lost.")
    error = models.TextField(blank=True)
    next_command = models.TextField(blank=True, default="", db_default="", help_text="What may fix the error.")
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    objects = JobQuerySet.as_manager()

    class Meta:
        abstract = True

    @property
    def terminal_error(self) -> str:
        """The error, followed by the command that may fix it. Pages and agent tools show `error` alone."""
        if self.error and self.next_command:
            return f"{self.error} {NextStep(command=self.next_command).for_terminal()}"
        return self.error
