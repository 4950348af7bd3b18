"""The job that refreshes a benchmark or a suite, and the schedule on which it is queued."""

from django.db import models

from benchmarks.models import Benchmark
from benchmarks.suites.models import Suite
from fullbench.jobs.models import Job
from publishing.models.pages import Subject


class RefreshTerms(models.Model):
    """What is refreshed, and how much each refresh may spend on models."""

    # Exactly one of these is set.
    benchmark = models.ForeignKey(Benchmark, models.CASCADE, null=True, related_name="+")
    suite = models.ForeignKey(Suite, models.CASCADE, null=True, related_name="+")
    budget_microdollars = models.BigIntegerField()
    new_entrants = models.JSONField(default=list, help_text="They join those that have been run.")

    class Meta:
        abstract = True

    @property
    def subject(self) -> Subject:
        subject = self.benchmark or self.suite
        assert subject
        return subject


class Refresh(Job, RefreshTerms):
    """A job that has the workers build, run and publish the next version. It queues their jobs, and waits."""

    run_ids = models.JSONField(null=True, help_text="The runs that it has started, once it has got that far.")


class RefreshSchedule(RefreshTerms):
    class Period(models.TextChoices):
        WEEK = "week"
        MONTH = "month"

    every = models.CharField(max_length=10, choices=Period)
    next_at = models.DateTimeField()
