"""The tables of tries. A try is one execution of an attempt or a probe, and every try is kept."""

from enum import StrEnum

from django.db import models

from benchmarks.runs.models.runs import Attempt, Probe
from fullbench.jobs.models import JobState

# The value of `stopped` for a try that reached its limit in dollars or tokens, or its share of the budget.
STOPPED_BY_SPENDING = "spending"


class Loss(StrEnum):
    """The reason why a try left nothing to grade."""

    NONE = ""
    PROVIDER_ERROR = "provider_error"
    INFRA_ERROR = "infra_error"
    BUDGET = "budget"
    # A try has this from its start, so that it is still right if the worker is killed.
    INTERRUPTED = "interrupted"


class DiscardReason(StrEnum):
    """The reason why a try's patch was graded and not stored."""

    NONE = ""
    # The patch held something like a key.
    WITHHELD = "withheld"
    TOO_LARGE = "too_large"


class BaseTry(models.Model):
    """The record of one execution of an agent: what it spent, how it ended, and the files that it left."""

    # The claim of the job under which it ran.
    epoch = models.PositiveIntegerField()
    started_at = models.DateTimeField(auto_now_add=True)
    traffic = models.JSONField(null=True)
    microdollars = models.BigIntegerField(null=True)
    milliseconds = models.BigIntegerField(null=True)
    # The limit that stopped the agent: a sandbox's StopReason or STOPPED_BY_SPENDING. It is empty if none did.
    stopped = models.CharField(max_length=10, blank=True)
    # Each of these three is the SHA-256 of a file in storage.
    transcript = models.CharField(max_length=64, blank=True)
    log = models.CharField(max_length=64, blank=True)
    patch = models.CharField(max_length=64, blank=True)
    cut_after = models.CharField(max_length=60, blank=True, help_text="The step after which a pipeline ended early.")
    summary = models.JSONField(null=True, help_text="In an evaluation: a TrySummary.")
    # A DiscardReason.
    patch_absent = models.CharField(max_length=10, blank=True)
    loss = models.CharField(max_length=20, blank=True, default=Loss.INTERRUPTED.value)

    class Meta:
        abstract = True

    @property
    def cost(self) -> int | None:
        """The try's model cost in microdollars, or None if a model's price is unknown.

        In that case the `microdollars` field is no real cost, and was only used to enforce spending limits.
        """
        if self.traffic and not self.traffic.get("is_priced", True):
            return None
        return self.microdollars

    @property
    def ending(self) -> str:
        """A phrase that says how the try ended, such as "by itself", "at its time limit" or "provider error"."""
        if self.loss:
            return self.loss.replace("_", " ")
        if self.stopped:
            phrase = f"at its {self.stopped} limit"
        elif self.cut_after:
            phrase = "with an error"
        else:
            phrase = "by itself"
        return f"{phrase} in {self.cut_after}, before its last step" if self.cut_after else phrase


class Try(BaseTry):
    """One execution of an attempt, with the sandbox that it ran in."""

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="tries")
    backend = models.CharField(max_length=20)
    image_digest = models.CharField(max_length=64)
    # The checks which showed that the sandbox could not reach the network.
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
    """A few seconds of a running try's transcript, kept until the try stores the whole of it."""

    # The try. `try` is a Python keyword.
    go = models.ForeignKey(Try, models.CASCADE, related_name="pieces")
    content = models.BinaryField()

    class Meta:
        ordering = ["pk"]


class ProbeTry(BaseTry):
    """One execution of a probe."""

    probe = models.ForeignKey(Probe, models.CASCADE, related_name="tries")
