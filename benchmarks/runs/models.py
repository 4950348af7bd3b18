from functools import cached_property
from typing import Self

from django.db import models
from django.db.models import Q
from django.urls import reverse

from benchmarks.models import Benchmark
from benchmarks.runs.catalogue import CatalogueEntry as CatalogueEntry
from benchmarks.runs.setup_facts import AgentFacts, EvaluatedFacts, SetupFacts
from benchmarks.tasks.models import Revision, Task
from fullbench.credits.models import BilledJob
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.jobs.models import Job, JobQuerySet, JobState
from fullbench.workspaces.models import User, Workspace
from sandboxes.providers.pricing import Prices

GRADED_OUTCOMES = ("passed", "failed")


class VersionQuerySet(models.QuerySet["Version"]):
    def frozen(self, benchmark: Benchmark) -> Self:
        return self.filter(benchmark=benchmark).exclude(number=None).order_by("number")

    def numbered(self, benchmark: Benchmark, number: int | None = None) -> "Version":
        """The newest, if no number is given."""
        versions = self.frozen(benchmark)
        if version := (versions.filter(number=number) if number else versions).last():
            return version
        what = f"version {number}" if number else "frozen version"
        raise Refusal(
            Code.NO_VERSION, f"{benchmark} has no {what}.", NextStep("Freeze one.", f"fullbench freeze {benchmark}")
        )


class Version(models.Model):
    """A fixed set of task revisions. It gets its number once the controls have been run on each."""

    benchmark = models.ForeignKey(Benchmark, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField(null=True)
    evaluation = models.CharField(
        max_length=60, blank=True, help_text="With this it is one run's choice of tasks, and never gets a number."
    )
    frozen_at = models.DateTimeField(null=True)
    refusal = models.TextField(blank=True, help_text="Why it never got a number.")
    content_digest = models.CharField(max_length=64)
    agent_seconds = models.PositiveIntegerField()
    since = models.DateField()
    until = models.DateField()
    commits = models.PositiveIntegerField(help_text="In the window, eligible or not.")
    ineligible = models.JSONField(help_text="How many, by reason.")
    exclusions = models.JSONField(help_text="Each eligible commit that is left out: its sha, code and reason.")
    late_exclusions = models.PositiveIntegerField(help_text="Made after the task was first run.")
    late_edits = models.PositiveIntegerField(help_text="Made after the task was first run.")

    objects = VersionQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["benchmark", "number"], name="one_version_a_number")]

    def __str__(self) -> str:
        return f"{self.benchmark}, {f'evaluation {self.evaluation}' if self.evaluation else f'version {self.number}'}"

    def get_absolute_url(self) -> str:
        return reverse("version", args=[self.benchmark_id, self.number])


class VersionTask(models.Model):
    version = models.ForeignKey(Version, models.CASCADE, related_name="tasks")
    revision = models.ForeignKey(Revision, models.RESTRICT)
    ref = models.CharField(max_length=64, help_text="Its name in pages and snapshots.")
    imported_digest = models.CharField(max_length=71, blank=True, help_text="Of the folder or line that it came from.")
    public_date = models.DateField()
    public_date_origin = models.CharField(max_length=20, blank=True, help_text="If empty, it is the commit's.")
    # Where it came from. Only a label.
    task = models.ForeignKey(Task, models.RESTRICT, null=True, related_name="frozen")
    spec_origin = models.CharField(max_length=20)
    strength = models.PositiveSmallIntegerField(null=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["version", "ref"], name="one_task_a_ref")]


class ControlCheck(Job):
    """Both controls, once, on a task that is being frozen."""

    version = models.ForeignKey(Version, models.CASCADE, related_name="control_checks")
    revision = models.ForeignKey(Revision, models.RESTRICT)
    ref = models.CharField(max_length=64)
    wrong = models.TextField(blank=True)


class Setup(models.Model):
    digest = models.CharField(max_length=64, unique=True)
    data = models.JSONField()

    @cached_property
    def facts(self) -> SetupFacts:
        return (EvaluatedFacts if "steps" in self.data else SetupFacts).model_validate(self.data)


class Run(models.Model):
    version = models.ForeignKey(Version, models.CASCADE, related_name="runs")
    number = models.PositiveIntegerField()
    repetitions = models.PositiveSmallIntegerField()
    budget_microdollars = models.BigIntegerField(null=True)
    idempotency_key = models.CharField(max_length=200, blank=True)
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    started_at = models.DateTimeField(auto_now_add=True)
    card = models.JSONField(null=True, help_text="How it compares with its tasks' run-reference.toml.")
    resumed_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["version", "number"], name="one_run_a_number"),
            models.UniqueConstraint(
                fields=["version", "idempotency_key"], condition=~Q(idempotency_key=""), name="one_run_an_order"
            ),
        ]

    def __str__(self) -> str:
        return f"{self.version}, run {self.number}"

    def get_absolute_url(self) -> str:
        if self.version.evaluation:
            return reverse("evaluation-run", args=[self.version.benchmark_id, self.number])
        return f"{self.version.get_absolute_url()}?run={self.number}"

    def cost_caveat(self) -> str:
        """Returns what to say beside its model cost if made-up models have added to it, or else nothing."""
        agents = [each.setup.facts for each in self.entrants.select_related("setup") if each.setup.facts.agent]
        made_up = sum(facts.is_scripted for facts in agents)
        if not made_up:
            return ""
        return "made up: nothing is paid" if made_up == len(agents) else "partly made up, by the made-up models"

    @property
    def workspace(self) -> Workspace:
        return self.version.benchmark.workspace

    def attempts(self) -> JobQuerySet["Attempt"]:
        return JobQuerySet(Attempt).filter(entrant__in=self.entrants.all())

    def ungraded_attempts(self) -> JobQuerySet["Attempt"]:
        return self.attempts().exclude(outcome__in=GRADED_OUTCOMES)

    def probes(self) -> JobQuerySet["Probe"]:
        return JobQuerySet(Probe).filter(entrant__in=self.entrants.all())

    def is_finished(self) -> bool:
        return not self.attempts().filter(outcome="").exists()

    def is_fully_graded(self) -> bool:
        return not self.ungraded_attempts().exists()

    def pause_reason(self) -> str:
        """Empty unless it is."""
        paused = (
            self.probes().filter(state=JobState.PAUSED).last() or self.attempts().filter(state=JobState.PAUSED).last()
        )
        return paused.error if paused else ""

    def spent(self) -> int:
        """Returns the model cost of every try, probe and pilot that its budget covers, in microdollars."""
        goes = (
            Try.objects.filter(attempt__entrant__run=self),
            ProbeTry.objects.filter(probe__entrant__run=self),
            ProbeTry.objects.filter(probe__counted_in=self),
        )
        return sum(each.aggregate(total=models.Sum("microdollars"))["total"] or 0 for each in goes)

    def entrant_with(self, facts: SetupFacts) -> "Entrant | None":
        """Returns its entrant that has this setup, or that has it but for a default limit."""
        entrants = self.entrants.select_related("setup")
        return next((entrant for entrant in entrants if entrant.setup.facts.identity == facts.identity), None)


class DeletedRun(models.Model):
    """What is kept of a deleted private benchmark's run, so that public pages go on counting it."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="deleted_runs")
    task_ids = models.JSONField(help_text="The commit id and the definition's digest of each of its tasks.")


class PricedSetup(models.Model):
    """A setup, and how its tokens are paid for."""

    setup = models.ForeignKey(Setup, models.PROTECT)
    key_variable = models.TextField(
        blank=True, help_text="Where a worker finds each provider's key, with spaces between."
    )
    key_is_stored = models.BooleanField(default=False, help_text="The workspace's key is used instead.")
    prices = models.JSONField()
    earlier_prices = models.JSONField(default=list, help_text="Those of a pipeline's other steps.")

    class Meta:
        abstract = True

    @property
    def is_priced(self) -> bool:
        """Whether the cost of every step can be counted."""
        return all(Prices.model_validate(each).can_be_capped for each in (*self.earlier_prices, self.prices))

    @property
    def limit_tokens(self) -> int | None:
        return self.setup.facts.with_default_limit(self.is_priced).limit_tokens

    @property
    def agent(self) -> AgentFacts:
        assert self.setup.facts.agent, "A control has no agent."
        return self.setup.facts.agent


class Entrant(PricedSetup):
    """A setup in a run, with the catalogue's facts as they stood when the run started."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="entrants")
    cutoff = models.CharField(max_length=10, blank=True)
    cutoff_source = models.URLField(blank=True)
    unranked_by_owner = models.TextField(blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["run", "setup"], name="each_setup_once")]


class Attempt(BilledJob):
    """One entrant on one task, once. It is written down before anything runs, and never deleted."""

    entrant = models.ForeignKey(Entrant, models.CASCADE, related_name="attempts")
    task = models.ForeignKey(VersionTask, models.RESTRICT, related_name="attempts")
    arm = models.CharField(max_length=1)
    repetition = models.PositiveSmallIntegerField()
    turn = models.BigIntegerField(default=0, help_text="Its place in the queue, which workspaces share evenly.")
    quota_month = models.DateField(null=True, db_index=True, help_text="Whose quota it takes, by its first day.")
    outcome = models.CharField(max_length=20, blank=True)
    verdict = models.JSONField(null=True)
    graded = models.OneToOneField("Try", models.RESTRICT, null=True, related_name="+")
    cell = models.CharField(max_length=64, blank=True, db_index=True, help_text="In an evaluation: its identity.")
    reused = models.ForeignKey(
        "self", models.RESTRICT, null=True, related_name="reuses", help_text="Whose verdict it has."
    )
    reserved_microdollars = models.BigIntegerField(default=0, help_text="Its share of the budget while it runs.")

    class Meta:
        indexes = [models.Index(fields=["state", "turn"], name="attempts_in_turn")]
        constraints = [
            models.UniqueConstraint(fields=["entrant", "task", "arm", "repetition"], name="each_attempt_once")
        ]

    def purpose(self) -> str:
        return f"on task {self.task.ref} of {self.task.version.benchmark}"


class Probe(BilledJob, PricedSetup):
    """A go that is never graded. With an entrant it qualifies that one, for free; with none it is a pilot's."""

    entrant = models.OneToOneField(Entrant, models.CASCADE, null=True)
    task = models.ForeignKey(VersionTask, models.CASCADE, related_name="+")
    cap_microdollars = models.BigIntegerField()
    counted_in = models.ForeignKey(
        Run, models.SET_NULL, null=True, related_name="pilots", help_text="For a pilot's: whose budget covers it."
    )

    @property
    def workspace(self) -> Workspace:
        return self.task.version.benchmark.workspace

    def purpose(self) -> str:
        return f"on task {self.task.ref} of {self.task.version.benchmark}"


class BaseTry(models.Model):
    """What one start of an agent spent and left. Files are named by their SHA-256 in storage."""

    epoch = models.PositiveIntegerField()
    started_at = models.DateTimeField(auto_now_add=True)
    traffic = models.JSONField(null=True)
    microdollars = models.BigIntegerField(null=True)
    milliseconds = models.BigIntegerField(null=True)
    stopped = models.CharField(max_length=10, blank=True)
    transcript = models.CharField(max_length=64, blank=True)
    log = models.CharField(max_length=64, blank=True)
    patch = models.CharField(max_length=64, blank=True)
    cut_after = models.CharField(max_length=60, blank=True, help_text="The step after which a pipeline ended early.")
    patch_absent = models.CharField(max_length=10, blank=True)
    # Why it gave nothing to grade: provider_error, infra_error, budget or interrupted.
    loss = models.CharField(max_length=20, blank=True, default="interrupted")

    class Meta:
        abstract = True

    @property
    def cost(self) -> int | None:
        """None if a price is missing. `microdollars` is then only what limits count."""
        return None if self.traffic and not self.traffic.get("is_priced", True) else self.microdollars

    @property
    def ending(self) -> str:
        own = f"at its {self.stopped} limit" if self.stopped else "with an error" if self.cut_after else "by itself"
        return self.loss.replace("_", " ") or own + (self.cut_after and f" in {self.cut_after}, before its last step")


class Try(BaseTry):
    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="tries")
    backend = models.CharField(max_length=20)
    image_digest = models.CharField(max_length=64)
    attestation = models.JSONField()

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["attempt", "epoch"], name="one_try_a_claim")]

    @property
    def is_under_way(self) -> bool:
        return self.attempt.state == JobState.RUNNING and self.epoch == self.attempt.epoch

    @property
    def ending(self) -> str:
        return "under way" if self.is_under_way else super().ending


class TranscriptPiece(models.Model):
    """What a try's client printed in a few seconds. It is kept until the try stores its whole transcript."""

    go = models.ForeignKey(Try, models.CASCADE, related_name="pieces")
    content = models.BinaryField()

    class Meta:
        ordering = ["pk"]


class ProbeTry(BaseTry):
    probe = models.ForeignKey(Probe, models.CASCADE, related_name="tries")
