"""The tables of runs, their entrants, and the attempts and probes that workers do for them."""

from enum import StrEnum
from functools import cached_property

from django.db import models
from django.db.models import Q, Sum
from django.urls import reverse

from benchmarks.runs.models.versions import Version, VersionTask
from benchmarks.runs.setup_facts import AgentFacts, EvaluatedFacts, SetupFacts
from fullbench.credits.models import BilledJob
from fullbench.jobs.models import JobQuerySet, JobState
from fullbench.workspaces.models import User, Workspace
from sandboxes.providers.pricing import Prices


class AttemptOutcome(StrEnum):
    """The way in which an attempt ended. An attempt that has not ended has an empty outcome."""

    PASSED = "passed"
    FAILED = "failed"
    PROVIDER_ERROR = "provider_error"
    # A failure on our side, which is refunded.
    INFRA_ERROR = "infra_error"


# Only these count towards a score. Resuming a run retries the attempts that have any other outcome.
GRADED_OUTCOMES = (AttemptOutcome.PASSED, AttemptOutcome.FAILED)


class Setup(models.Model):
    """A client, a model and their settings, stored once under their digest and shared by every run that uses them."""

    digest = models.CharField(max_length=64, unique=True)
    data = models.JSONField()

    @cached_property
    def facts(self) -> SetupFacts:
        facts_class = EvaluatedFacts if "steps" in self.data else SetupFacts
        return facts_class.model_validate(self.data)


class Run(models.Model):
    """A set of entrants that attempt every task of a version, under one budget."""

    version = models.ForeignKey(Version, models.CASCADE, related_name="runs")
    number = models.PositiveIntegerField()
    repetitions = models.PositiveSmallIntegerField()
    budget_microdollars = models.BigIntegerField(null=True)
    budget_group = models.CharField(
        max_length=32, blank=True, default="", db_default="", db_index=True, help_text="Its runs share one budget."
    )
    idempotency_key = models.CharField(max_length=200, blank=True)
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    started_at = models.DateTimeField(auto_now_add=True)
    card = models.JSONField(null=True, help_text="How it compares with its tasks' run-reference.toml.")
    resumed_at = models.DateTimeField(null=True)
    stopping = models.JSONField(null=True, help_text="An evaluation's stopping.Rule.")
    decided_stage = models.PositiveSmallIntegerField(
        default=0, db_default=0, help_text="The stopping rule has let this stage start."
    )
    context_files = models.JSONField(null=True, help_text="The digest of each stored context of its setups.")
    context_cautions = models.JSONField(null=True, help_text="Sentences on what its contexts made it leave out.")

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

    @property
    def workspace(self) -> Workspace:
        return self.version.benchmark.workspace

    def attempts(self) -> JobQuerySet["Attempt"]:
        return JobQuerySet(Attempt).filter(entrant__in=self.entrants.all())

    def ungraded_attempts(self) -> JobQuerySet["Attempt"]:
        return self.attempts().exclude(outcome__in=GRADED_OUTCOMES)

    def probes(self) -> JobQuerySet["Probe"]:
        return JobQuerySet(Probe).filter(entrant__in=self.entrants.all())

    def paid_entrants(self) -> models.QuerySet["Entrant"]:
        """Returns the entrants whose tokens a provider bills, which leaves out controls and scripted models."""
        return self.entrants.exclude(key_variable="")

    def find_entrant(self, facts: SetupFacts) -> "Entrant | None":
        """Returns the run's entrant whose setup matches `facts` in everything but default limits, or None.

        For an evaluation's setup, the names of the setup and of its steps may differ too.
        """
        identity = facts.identity
        entrants = self.entrants.select_related("setup")
        return next((entrant for entrant in entrants if entrant.setup.facts.identity == identity), None)

    def is_finished(self) -> bool:
        """Returns whether every attempt has an outcome, counting errors as outcomes."""
        return not self.attempts().filter(outcome="").exists()

    def is_fully_graded(self) -> bool:
        return not self.ungraded_attempts().exists()

    def paused_job(self) -> "Probe | Attempt | None":
        """Returns a paused probe or attempt, whose error says why the run is paused, or None."""
        paused_probe = self.probes().filter(state=JobState.PAUSED).last()
        return paused_probe or self.attempts().filter(state=JobState.PAUSED).last()

    def pause_reason(self) -> str:
        """Returns why the run is paused, or an empty string if it is not."""
        job = self.paused_job()
        return job.error if job else ""

    def spent(self) -> int:
        """Returns the model cost of the run's attempts, probes and pilots, in microdollars."""
        return spent_by(Run.objects.filter(pk=self.pk))

    def budget_runs(self) -> models.QuerySet["Run"]:
        """Returns the runs that this run's budget covers: itself, and any that were started together with it."""
        return Run.objects.filter(Q(budget_group=self.budget_group) if self.budget_group else Q(pk=self.pk))

    def budget_spent(self) -> int:
        """Returns how many microdollars of the run's budget are spent."""
        return spent_by(self.budget_runs())

    def cost_caveat(self) -> str:
        """Returns a note that the run's model cost is wholly or partly made up, if the run has scripted models.

        Returns an empty string for any other run.
        """
        setups = [entrant.setup.facts for entrant in self.entrants.select_related("setup")]
        are_scripted = [facts.is_scripted for facts in setups if facts.agent]
        if not any(are_scripted):
            return ""
        return "made up: nothing is paid" if all(are_scripted) else "partly made up, by the made-up models"


class DeletedRun(models.Model):
    """A trace of a deleted private benchmark's run, kept so that public pages go on counting that run."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="deleted_runs")
    task_ids = models.JSONField(help_text="The commit id and the definition's digest of each of its tasks.")


class PricedSetup(models.Model):
    """The columns that entrants and probes share: a setup, its prices, and where to find the keys that pay for it."""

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
    def step_prices(self) -> list[Prices]:
        """The model prices of each step of the setup, in order. A setup that is not a pipeline has one step."""
        return [Prices.model_validate(prices) for prices in (*self.earlier_prices, self.prices)]

    @property
    def is_priced(self) -> bool:
        """True if every step has prices, so that the setup's cost can be counted."""
        return all(prices.can_be_capped for prices in self.step_prices)

    @property
    def limit_tokens(self) -> int | None:
        """The most tokens that one attempt may use, or None if there is no such limit.

        A setup that has no prices and was stored with no token limit gets the default token limit.
        """
        return self.setup.facts.with_default_limit(self.is_priced).limit_tokens

    @property
    def agent(self) -> AgentFacts:
        assert self.setup.facts.agent, "A control has no agent."
        return self.setup.facts.agent


class Entrant(PricedSetup):
    """A setup in a run, with the catalogue's prices and training cutoff as they stood when the run started."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="entrants")
    cutoff = models.CharField(max_length=10, blank=True)
    cutoff_source = models.URLField(blank=True)
    # The owner's reason for taking the entrant off the leaderboard. It is empty while the entrant may be ranked.
    unranked_by_owner = models.TextField(blank=True)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["run", "setup"], name="each_setup_once")]


class Attempt(BilledJob):
    """A job in which one entrant works on one task, once.

    Its row is created when the run starts. It is deleted only if an evaluation stops early, before it has had a try.
    """

    entrant = models.ForeignKey(Entrant, models.CASCADE, related_name="attempts")
    task = models.ForeignKey(VersionTask, models.RESTRICT, related_name="attempts")
    # A version's run has two identical arms, "a" and "b", whose agreement shows the benchmark's own noise.
    arm = models.CharField(max_length=1)
    repetition = models.PositiveSmallIntegerField()
    turn = models.BigIntegerField(default=0, help_text="Its place in the queue, which workspaces share evenly.")
    stage = models.PositiveSmallIntegerField(default=0, db_default=0, help_text="It waits for every earlier stage.")
    quota_month = models.DateField(null=True, db_index=True, help_text="Whose quota it takes, by its first day.")
    # An AttemptOutcome, or empty.
    outcome = models.CharField(max_length=20, blank=True)
    verdict = models.JSONField(null=True)
    graded = models.OneToOneField("runs.Try", models.RESTRICT, null=True, related_name="+")
    cell = models.CharField(max_length=64, blank=True, db_index=True, help_text="In an evaluation: its identity.")
    reused = models.ForeignKey(
        "self", models.RESTRICT, null=True, related_name="reuses", help_text="Whose verdict it has."
    )
    reserved_microdollars = models.BigIntegerField(default=0, help_text="Its share of the budget while it runs.")

    class Meta:
        indexes = [
            models.Index(fields=["state", "turn"], name="attempts_in_turn"),
            models.Index(fields=["state", "stage"], name="attempts_in_stage"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["entrant", "task", "arm", "repetition"], name="each_attempt_once")
        ]

    def purpose(self) -> str:
        return f"on task {self.task.ref} of {self.task.version.benchmark}"


class Probe(BilledJob, PricedSetup):
    """A job that runs an agent and grades nothing.

    A probe with an entrant checks that the entrant works before its attempts start, and takes no credits. A probe with
    no entrant is part of a pilot.
    """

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


def attempts_of(runs: models.QuerySet[Run]) -> JobQuerySet[Attempt]:
    return JobQuerySet[Attempt](Attempt).filter(entrant__in=Entrant.objects.filter(run__in=runs))


def probes_of(runs: models.QuerySet[Run]) -> JobQuerySet[Probe]:
    return JobQuerySet[Probe](Probe).filter(entrant__in=Entrant.objects.filter(run__in=runs))


def spent_by(runs: models.QuerySet[Run]) -> int:
    """Returns the model cost of these runs' attempts, probes and pilots, in microdollars."""
    covered_jobs = (attempts_of(runs), probes_of(runs), Probe.objects.filter(counted_in__in=runs))
    return sum(jobs.aggregate(total=Sum("tries__microdollars"))["total"] or 0 for jobs in covered_jobs)
