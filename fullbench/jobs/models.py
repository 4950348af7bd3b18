"""The abstract model that makes a table's rows jobs."""

from datetime import timedelta
from typing import Self, TypeVar

from django.db import models
from django.db.models import Count, Min, Q
from django.db.models.functions import Now
from django.utils import timezone

from fullbench.errors import NextStep

J = TypeVar("J", bound="Job")


class JobState(models.TextChoices):
    """The state of a job. Workers skip a paused job until something queues it again."""

    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"
    PAUSED = "paused"


class JobQuerySet(models.QuerySet[J]):
    """The queries that every kind of job shares."""

    def unfinished(self) -> Self:
        """Selects the jobs that are queued or running."""
        return self.filter(state__in=[JobState.QUEUED, JobState.RUNNING])

    def open(self) -> Self:
        """Selects the jobs that are queued, running or paused."""
        return self.filter(state__in=[JobState.QUEUED, JobState.RUNNING, JobState.PAUSED])

    def due(self) -> Self:
        """Selects the queued jobs that are not waiting for a later retry."""
        return self.filter(Q(not_before=None) | Q(not_before__lte=Now()), state=JobState.QUEUED)

    def expired(self) -> Self:
        """Selects the running jobs whose leases have run out, by the database's clock."""
        return self.filter(state=JobState.RUNNING, lease__lt=Now())

    def cancel(self) -> int:
        """Cancels the queued, running and paused jobs, and returns their number.

        A worker stops a cancelled job when it next tries to renew the job's lease.
        """
        return self.open().update(state=JobState.CANCELLED, lease=None, finished_at=Now())

    def seconds_left(self) -> float | None:
        """Estimates the seconds needed to finish these jobs, from how fast they finished in the last half hour.

        Returns None if fewer than two of them finished in that time.
        """
        is_recent = Q(state=JobState.DONE, finished_at__gt=timezone.now() - timedelta(minutes=30))
        recent = self.aggregate(count=Count("pk", filter=is_recent), first=Min("finished_at", filter=is_recent))
        if recent["count"] < 2:
            return None
        seconds_per_job = (timezone.now() - recent["first"]).total_seconds() / (recent["count"] - 1)
        return float(self.unfinished().count() * seconds_per_job)


class Job(models.Model):
    """A row that stands for one piece of background work. `fullbench.jobs.leases` moves it through its states."""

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
        """The job's error, followed by the command that may fix it. Web pages and agent tools show only `error`."""
        if self.error and self.next_command:
            return f"{self.error} {NextStep(command=self.next_command).for_terminal()}"
        return self.error
