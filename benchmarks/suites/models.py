"""A suite, its members, and the job that builds them."""

from typing import Self

from django.db import models
from django.urls import reverse

from benchmarks.models import Benchmark
from benchmarks.runs.versions.freezer import DEFAULT_AGENT_MINUTES
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.jobs.models import Job
from fullbench.util.text import format_list
from fullbench.workspaces.models import Member, Workspace


class SuiteQuerySet(models.QuerySet["Suite"]):
    def of(self, member: Member) -> Self:
        return self.filter(workspace=member.workspace_id)

    def named(self, name: str) -> "Suite":
        """Returns the suite that has a typed name, or refuses with a list of the names that exist."""
        if suite := self.filter(name=name.strip().lower()).first():
            return suite
        names = list(self.values_list("name", flat=True))
        step = f"There are: {format_list(names)}." if names else NextStep("Make one.", "fullbench suite create")
        raise Refusal(Code.NOT_FOUND, f"There is no suite named {name[:60]!r}.", step)


class Suite(models.Model):
    """A named list of a workspace's benchmarks, whose results make one leaderboard."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="suites")
    # No benchmark of the workspace has the same name, so a command can take either.
    name = models.CharField(max_length=60)
    is_private = models.BooleanField(help_text="Its members are private, and it is never published.")
    most_per_repository = models.PositiveIntegerField(null=True, help_text="Only a member's newest tasks count.")
    agent_minutes = models.PositiveIntegerField(default=DEFAULT_AGENT_MINUTES)
    version = models.PositiveIntegerField(default=1, help_text="The number of its newest publication, or of its first.")
    first_run_at = models.DateTimeField(null=True, help_text="A later change of members is disclosed.")
    created_at = models.DateTimeField(auto_now_add=True)

    objects = SuiteQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["workspace", "name"], name="one_suite_a_name")]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("suite", args=[self.pk])

    def lock(self) -> None:
        """Locks the suite's row until the transaction ends, so that changes to it happen one at a time."""
        Suite.objects.select_for_update(no_key=True).get(pk=self.pk)

    def current_members(self) -> list["Membership"]:
        return list(self.memberships.filter(dropped_at=None).select_related("benchmark__source"))

    def usable_members(self) -> list["Membership"]:
        """Returns the members that can be run and published."""
        return [membership for membership in self.current_members() if not membership.absence]


class Membership(models.Model):
    """A benchmark's place in a suite. The row stays when the benchmark is dropped, so that this can be disclosed."""

    class Removal(models.TextChoices):
        WITHDRAWN = "withdrawn", "Its own page was withdrawn by the creator."
        TAKEN_DOWN = "taken_down", "Its own page was taken down by staff."

    suite = models.ForeignKey(Suite, models.CASCADE, related_name="memberships")
    benchmark = models.ForeignKey(Benchmark, models.CASCADE, related_name="memberships")
    key = models.SlugField(max_length=40, db_index=False, help_text="Its public name, which starts its tasks' refs.")
    added_at = models.DateTimeField(auto_now_add=True)
    dropped_at = models.DateTimeField(null=True)
    removal = models.CharField(max_length=10, choices=Removal, blank=True, help_text="Publishing keeps this.")
    problem = models.TextField(blank=True, help_text="What stopped its last build.")

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["suite", "benchmark"], name="each_member_once"),
            models.UniqueConstraint(fields=["suite", "key"], name="one_member_a_key"),
        ]

    @property
    def absence(self) -> str:
        """A sentence that says why the member is left out of runs and of new versions, or else an empty string."""
        if self.removal:
            return Membership.Removal(self.removal).label
        if hidden_since := self.benchmark.source.hidden_since:
            return f"Its repository has been gone or private since {hidden_since:%Y-%m-%d}."
        return ""


class Build(Job):
    """A job that has the workers mine, draft, validate and freeze a suite's members, and waits for them."""

    suite = models.ForeignKey(Suite, models.CASCADE, related_name="builds")
