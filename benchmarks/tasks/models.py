from collections.abc import Iterable
from typing import Self

from django.db import models
from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.tasks.definitions import Blueprint, Definition
from fullbench.credits.models import BilledJob
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import storage
from fullbench.jobs.models import Job, JobState
from fullbench.workspaces.models import User
from mining.models import Commit, Source
from sandboxes.harness import Harness

NOT_ON_THE_PAGE = "It is not a task of the page that this is a fork of."


class TaskQuerySet(models.QuerySet["Task"]):
    def in_window(self, benchmark: Benchmark) -> Self:
        """The tasks in the benchmark's window, oldest first."""
        tasks = self.filter(
            benchmark=benchmark, commit__reason="", commit__committed_at__range=benchmark.source.window()
        )
        related = tasks.select_related("benchmark__source", "commit", "spec", "draft", "validation")
        return related.order_by("commit__committed_at", "commit_id")

    def create_missing(self, benchmark: Benchmark) -> Self:
        """Like `of`, after giving each newly mined eligible commit its task."""
        commits = benchmark.source.window_commits().eligible().filter(task=None).values_list("pk", "sha")
        pinned = set(benchmark.pins.values_list("sha", flat=True)) if benchmark.fork_of else None
        left_out = {"exclusion": NOT_ON_THE_PAGE, "excluded_at": timezone.now()}
        new = [
            Task(benchmark=benchmark, commit_id=pk, **({} if pinned is None or sha in pinned else left_out))
            for pk, sha in commits
        ]
        self.bulk_create(new, ignore_conflicts=True)
        return self.in_window(benchmark)

    def for_commits(self, benchmark: Benchmark, shas: Iterable[str]) -> list["Task"]:
        """By their commits' whole ids."""
        return list(self.create_missing(benchmark).filter(commit__sha__in=shas))

    def get_by_commit(self, benchmark: Benchmark, sha: str) -> "Task":
        commit = benchmark.source.window_commits().get_by_ref(sha)
        if commit.reason:
            why = commit.get_reason_display()
            raise Refusal(Code.NOT_ELIGIBLE, f"{commit} is not eligible: {why}.", "Choose an eligible commit.")
        return self.create_missing(benchmark).get(commit=commit)


class Task(models.Model):
    """An eligible commit on its way into a version."""

    benchmark = models.ForeignKey(Benchmark, models.CASCADE, related_name="tasks")
    commit = models.OneToOneField(Commit, models.CASCADE)
    # The newest of each.
    spec = models.ForeignKey("Spec", models.SET_NULL, null=True, related_name="+")
    draft = models.ForeignKey("Draft", models.SET_NULL, null=True, related_name="+")
    validation = models.ForeignKey("Validation", models.SET_NULL, null=True, related_name="+")
    pull_request = models.PositiveBigIntegerField(null=True, help_text="Its number, which a spec may not give.")
    exclusion = models.TextField(blank=True, help_text="Why a person left it out. This is published.")
    excluded_at = models.DateTimeField(null=True)
    excluded_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    objects = TaskQuerySet.as_manager()

    def __str__(self) -> str:
        return str(self.commit)

    @property
    def validity(self) -> str:
        """valid, invalid, error or pending."""
        return self.validation.verdict if self.validation else "pending"

    def show_check(self, name: str) -> None:
        """Records which check its running validation is at, for whoever is waiting for it."""
        self.validations.filter(state=JobState.RUNNING).update(current_check=name)

    def pinned(self) -> Definition | None:
        """For a fork, how its page defines it; or for an import, how its folder does."""
        is_pinned = self.benchmark.fork_of or self.commit.label
        pin = self.benchmark.pins.filter(sha=self.commit.sha).first() if is_pinned else None
        return Definition.model_validate_json(storage.get(pin.digest)) if pin else None


class Pin(models.Model):
    """A commit that a fork must have as a task, or that an import made, and the digest of that task's definition."""

    benchmark = models.ForeignKey(Benchmark, models.CASCADE, related_name="pins")
    sha = models.CharField(max_length=64)
    digest = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["benchmark", "sha"], name="one_pin_a_commit")]


class Spec(models.Model):
    """One wording of a task's statement. An edit makes a new row."""

    class Origin(models.TextChoices):
        COMMIT_MESSAGE = "commit_message", "from the commit message"
        ISSUE = "issue", "from the linked issue"
        MODEL = "model", "drafted by a model"
        EDITED = "edited", "edited by a person"
        PAGE = "page", "from the page"
        IMPORTED = "imported", "imported"

    task = models.ForeignKey(Task, models.CASCADE, related_name="specs")
    text = models.TextField(blank=True)
    origin = models.CharField(max_length=20, choices=Origin)
    drafted_by = models.TextField(blank=True, help_text="The model, as PROVIDER:MODEL.")
    caveat = models.TextField(blank=True, help_text="What a draft had to do without.")
    leaks = models.JSONField(default=list)
    is_thin = models.BooleanField()
    created_at = models.DateTimeField(auto_now_add=True)
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    approved_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.CheckConstraint(
                condition=models.Q(approved_at=None) | models.Q(leaks=[], is_thin=False), name="approved_is_clean"
            )
        ]

    @property
    def state(self) -> str:
        """approved, leaks, thin or clean."""
        return "approved" if self.approved_at else "leaks" if self.leaks else "thin" if self.is_thin else "clean"


class Draft(Job):
    task = models.ForeignKey(Task, models.CASCADE, related_name="drafts")
    may_spend = models.BooleanField(default=True, help_text="On a key of the workspace's, as whoever asked was told.")
    cap_microdollars = models.BigIntegerField(
        null=True, help_text="It pauses before its benchmark's drafts might cost the workspace more than this in all."
    )
    # The model cost of all its tries. A request counts as the most that it can cost, until its cost is known.
    microdollars = models.BigIntegerField(default=0, help_text="On the workspace's key.")
    operator_microdollars = models.BigIntegerField(default=0, help_text="On the operator's key.")


class DeletedDraft(models.Model):
    """What a deleted benchmark's draft cost the operator, so that deleting frees none of the month's budget."""

    created_at = models.DateTimeField(help_text="The draft's own.")
    operator_microdollars = models.BigIntegerField()


class Preparation(Job):
    task = models.OneToOneField(Task, models.CASCADE)
    harness_digest = models.CharField(max_length=64, blank=True, help_text="What validation tries first, if it built.")
    log = models.TextField(blank=True, help_text="Of a build that failed.")

    def harness(self) -> Harness:
        return Harness.model_validate_json(storage.get(self.harness_digest))


class Validation(BilledJob):
    task = models.ForeignKey(Task, models.CASCADE, related_name="validations")
    checks = models.JSONField(default=list, help_text="Each check that was reached: its name, result and log.")
    current_check = models.CharField(max_length=20, blank=True, db_default="", help_text="The last that was begun.")
    dropped_tests = models.JSONField(default=list)
    strength = models.PositiveSmallIntegerField(null=True, help_text="How many broken fixes the tests caught.")
    seconds = models.FloatField(null=True)
    # Only a valid task has these: its blueprint, and the packs that hold its git objects, by SHA-256.
    blueprint_digest = models.CharField(max_length=64, blank=True)
    packs = models.JSONField(default=list)
    has_old_grading = models.BooleanField(
        default=False, db_default=False, help_text="Its blueprint is from before patches were screened for tampering."
    )

    def purpose(self) -> str:
        return f"of task {self.task} in {self.task.benchmark}"

    @property
    def verdict(self) -> str:
        if self.state == JobState.DONE:
            return "valid" if self.blueprint_digest else "invalid"
        return "error" if self.state == JobState.FAILED else "pending"

    @property
    def failed_check(self) -> dict[str, str] | None:
        return next((check for check in self.checks if check["result"] == "failed"), None)

    @property
    def failure_summary(self) -> str:
        """Why it is not valid."""
        return f"{check['name']}: {check['summary']}" if (check := self.failed_check) else self.error

    def blueprint(self) -> Blueprint:
        return Blueprint.model_validate_json(storage.get(self.blueprint_digest))


class Revision(models.Model):
    """A statement and a blueprint, together and for good. Its definition is the stored file of that digest."""

    benchmark = models.ForeignKey(Benchmark, models.CASCADE, related_name="revisions")
    digest = models.CharField(max_length=64)
    statement = models.TextField()
    packs = models.JSONField()
    environment = models.CharField(max_length=64, blank=True, help_text="Its digest, for workers that have it already.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["benchmark", "digest"], name="each_revision_once")]

    def definition(self) -> Definition:
        return Definition.model_validate_json(storage.get(self.digest))


class Lock(models.Model):
    """The environment that some declared dependencies were resolved to, for later commits to share."""

    source = models.ForeignKey(Source, models.CASCADE, related_name="locks")
    declared = models.CharField(max_length=64)
    as_of = models.DateTimeField()
    environment = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "declared", "as_of"], name="each_lock_once")]


class SharedPack(models.Model):
    """One whole tree of a source. Each task stores only the objects that this lacks."""

    source = models.OneToOneField(Source, models.CASCADE)
    tree = models.CharField(max_length=64)
    digest = models.CharField(max_length=64)
