"""The tables of frozen versions, their tasks, and the checks that a freeze runs."""

from typing import Self

from django.db import models
from django.urls import reverse

from benchmarks.models import Benchmark
from benchmarks.tasks.models import Revision, Task
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.jobs.models import Job


class VersionQuerySet(models.QuerySet["Version"]):
    def frozen(self, benchmark: Benchmark) -> Self:
        """Returns the benchmark's numbered versions, oldest first."""
        return self.filter(benchmark=benchmark).exclude(number=None).order_by("number")

    def numbered(self, benchmark: Benchmark, number: int | None = None) -> "Version":
        """Returns the version with that number, or the newest if no number is given. Refuses if there is none."""
        versions = self.frozen(benchmark)
        if number:
            versions = versions.filter(number=number)
        if version := versions.last():
            return version
        missing = f"version {number}" if number else "frozen version"
        next_step = NextStep("Freeze one.", f"fullbench freeze {benchmark}")
        raise Refusal(Code.NO_VERSION, f"{benchmark} has no {missing}.", next_step)


class Version(models.Model):
    """A fixed set of task revisions, which gets its number once the controls have been run on each task."""

    benchmark = models.ForeignKey(Benchmark, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField(null=True)
    # Each run of an evaluation has an unnumbered version that holds its tasks. This is that evaluation's name.
    evaluation = models.CharField(
        max_length=60, blank=True, help_text="With this it is one run's choice of tasks, and never gets a number."
    )
    frozen_at = models.DateTimeField(null=True)
    refusal = models.TextField(blank=True, help_text="Why it never got a number.")
    content_digest = models.CharField(max_length=64)
    agent_seconds = models.PositiveIntegerField()
    since = models.DateField()
    until = models.DateField()
    settings = models.JSONField(default=dict, help_text="A public source's settings, as they were at the freeze.")
    commits = models.PositiveIntegerField(help_text="In the window, eligible or not.")
    ineligible = models.JSONField(help_text="How many, by reason.")
    exclusions = models.JSONField(help_text="Each eligible commit that is left out: its sha, code and reason.")
    late_exclusions = models.PositiveIntegerField(help_text="Made after the task was first run.")
    late_edits = models.PositiveIntegerField(help_text="Made after the task was first run.")

    objects = VersionQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["benchmark", "number"], name="one_version_a_number")]

    def __str__(self) -> str:
        if self.evaluation:
            return f"{self.benchmark}, evaluation {self.evaluation}"
        return f"{self.benchmark}, version {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("version", args=[self.benchmark_id, self.number])


class VersionTask(models.Model):
    """A task as it was frozen into a version."""

    version = models.ForeignKey(Version, models.CASCADE, related_name="tasks")
    revision = models.ForeignKey(Revision, models.RESTRICT)
    ref = models.CharField(max_length=64, help_text="Its name in pages and snapshots.")
    imported_digest = models.CharField(max_length=71, blank=True, help_text="Of the folder or line that it came from.")
    public_date = models.DateField()
    public_date_origin = models.CharField(max_length=20, blank=True, help_text="If empty, it is the commit's.")
    # Records where the revision came from. Attempts run on the revision, so a later edit of the task changes nothing.
    task = models.ForeignKey(Task, models.RESTRICT, null=True, related_name="frozen")
    spec_origin = models.CharField(max_length=20)
    strength = models.PositiveSmallIntegerField(null=True)
    grade = models.CharField(max_length=10, blank=True, default="", db_default="", help_text="When it was frozen.")

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["version", "ref"], name="one_task_a_ref")]


class ControlCheck(Job):
    """A job that runs both controls once on a task that is being frozen."""

    version = models.ForeignKey(Version, models.CASCADE, related_name="control_checks")
    revision = models.ForeignKey(Revision, models.RESTRICT)
    ref = models.CharField(max_length=64)
    # Says which control got the wrong outcome. It is empty if both were right.
    wrong = models.TextField(blank=True)
