"""The benchmark, which everything else in this app belongs to, and the record of prebuilt images."""

import shlex
from typing import Self

from django.db import models
from django.urls import reverse

from benchmarks.kinds import CAPABILITIES, PRIVATE_KINDS, Capabilities, Kind
from fullbench.credits import prices
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.util.text import format_list
from fullbench.workspaces.models import Member, User, Workspace
from mining.models import Source


class BenchmarkQuerySet(models.QuerySet["Benchmark"]):
    def of(self, member: Member) -> Self:
        """Returns the benchmarks of the member's workspace."""
        return self.filter(workspace=member.workspace_id).select_related("source")

    def visible_to(self, user: User) -> Self:
        """Returns the benchmarks of every workspace that the user belongs to."""
        return self.filter(workspace__members__user=user).select_related("source")

    def named(self, name: str) -> "Benchmark":
        """Returns the benchmark that has a typed name, or refuses with a list of the names that exist."""
        if benchmark := self.filter(name=name.strip().lower()).first():
            return benchmark
        names = list(self.values_list("name", flat=True))
        step = f"There are: {format_list(names)}." if names else NextStep("Make one.", "fullbench mine")
        raise Refusal(Code.NOT_FOUND, f"There is no benchmark named {name[:60]!r}.", step)


class Benchmark(models.Model):
    """A workspace's set of tasks from one source, with their versions and runs."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="benchmarks")
    name = models.CharField(max_length=60)
    kind = models.CharField(max_length=10, choices=Kind)
    source = models.OneToOneField(Source, models.CASCADE)
    # Only a fork has these.
    fork_of = models.CharField(max_length=40, blank=True, help_text="The address of the page that it copies.")
    fork_minutes = models.PositiveIntegerField(null=True, help_text="That page's time limit for an attempt.")
    reference = models.JSONField(null=True, help_text="The run-reference.toml that its imported tasks came with.")
    created_at = models.DateTimeField(auto_now_add=True)

    objects = BenchmarkQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["workspace", "name"], name="one_benchmark_a_name"),
            models.CheckConstraint(condition=models.Q(kind__in=Kind.values), name="benchmark_has_a_kind"),
        ]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("benchmark", args=[self.pk])

    @property
    def can(self) -> Capabilities:
        """The things that this benchmark's kind may do."""
        return CAPABILITIES[Kind(self.kind)]

    @property
    def is_private(self) -> bool:
        """True if the benchmark's code and results never leave its workspace."""
        return self.kind in PRIVATE_KINDS

    @property
    def prices(self) -> prices.Prices:
        """The credits that one validation and one attempt of this benchmark cost."""
        return prices.for_sandbox(self.source.effective_recipe.is_large)

    def mine_command(self, options: str, name: str = "") -> str:
        """Returns the command that mines the benchmark's repository with these options, by default under its name."""
        return f"fullbench mine {shlex.quote(self.source.repository)} --name {name or self.name} {options}"

    def mine_again_command(self) -> str:
        """Returns the command that mines the benchmark's window as it is now."""
        until = f" --until {self.source.until}" if self.source.until else ""
        return self.mine_command(f"--since {self.source.since}{until}")

    def lock(self) -> None:
        """Locks the benchmark's row until the transaction ends, so that changes to it happen one at a time."""
        Benchmark.objects.select_for_update(no_key=True).get(pk=self.pk)


class BuiltImage(models.Model):
    """A sandbox image that the operator has built and tested."""

    name = models.CharField(max_length=40, unique=True)
    digest = models.CharField(max_length=64)
    built_at = models.DateTimeField(auto_now=True)
