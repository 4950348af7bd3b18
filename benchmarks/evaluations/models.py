"""The tables of saved evaluations, and of runs that one machine has sent to another."""

from django.db import models
from django.urls import reverse

from benchmarks.models import Benchmark
from benchmarks.runs.models import Run
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces.models import User, Workspace

MAX_EVALUATIONS = 200


class EvaluationQuerySet(models.QuerySet["Evaluation"]):
    def store(self, benchmark: Benchmark, name: str, text: str) -> "Evaluation":
        """Creates or replaces the named evaluation, from YAML text that the caller has validated.

        Refuses if the benchmark already has MAX_EVALUATIONS other evaluations.
        """
        if self.filter(benchmark=benchmark).exclude(name=name).count() >= MAX_EVALUATIONS:
            message = f"A benchmark can have {MAX_EVALUATIONS} evaluations."
            raise Refusal(Code.TOO_MANY_EVALUATIONS, message, "Use a name again.")
        text = text.removeprefix("\ufeff").replace("\r\n", "\n")
        evaluation, _ = self.update_or_create(benchmark=benchmark, name=name, defaults={"text": text})
        return evaluation


class Evaluation(models.Model):
    """An evaluation's file, as it was last saved or run. Its runs are ordinary ones, each on a version of its own."""

    benchmark = models.ForeignKey(Benchmark, models.CASCADE, related_name="evaluations")
    name = models.CharField(max_length=60)
    text = models.TextField()
    saved_at = models.DateTimeField(auto_now=True)

    objects = EvaluationQuerySet.as_manager()

    class Meta:
        ordering = ["name"]
        constraints = [models.UniqueConstraint(fields=["benchmark", "name"], name="one_evaluation_a_name")]

    def get_absolute_url(self) -> str:
        return reverse("evaluation", args=[self.benchmark_id, self.name])


class Delivery(models.Model):
    """A note that one of this machine's runs was sent to a server, so that it is sent again only if it is resumed."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="deliveries")
    destination = models.TextField(help_text="The server, and the workspace on it.")
    resumed_at = models.DateTimeField(null=True, help_text="The run's, when it was sent.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "destination"], name="one_delivery_a_place")]


class SyncedRun(models.Model):
    """A run that someone's own machine has reported. It belongs to no benchmark, so nothing can publish or reuse it."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="synced_runs")
    uid = models.CharField(max_length=64)
    title = models.CharField(max_length=200)
    # A RunRecord, as JSON.
    record = models.TextField()
    sent_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    received_at = models.DateTimeField(auto_now=True)

    class Meta:
        ordering = ["-pk"]
        constraints = [models.UniqueConstraint(fields=["workspace", "sent_by", "uid"], name="each_synced_run_once")]

    def get_absolute_url(self) -> str:
        return reverse("synced-run", args=[self.workspace_id, self.pk])
