"""A task, and what it gathers on its way into a version: specs, a preparation, validations and revisions."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self

from django.db import models
from django.utils import timezone

from benchmarks.kinds import Kind
from benchmarks.models import Benchmark
from benchmarks.tasks import grades
from benchmarks.tasks.definitions import Blueprint, Definition
from benchmarks.tasks.evidence import Evidence
from fullbench.credits.models import BilledJob
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import storage
from fullbench.jobs.models import Job, JobState
from fullbench.workspaces.models import User
from mining.models import Commit, Source
from sandboxes.harness import Harness

# The reason with which a fork's other commits are excluded.
NOT_ON_THE_PAGE = "It is not a task of the page that this is a fork of."


class Validity(StrEnum):
    """The result of a task's validation."""

    PENDING = "pending"
    VALID = "valid"
    INVALID = "invalid"
    # The job failed, which says nothing about the task.
    ERROR = "error"


class SpecState(StrEnum):
    """The state of a task's spec."""

    # The task has no spec.
    NONE = "none"
    # The spec passed its checks, and awaits approval.
    CLEAN = "clean"
    THIN = "thin"
    LEAKS = "leaks"
    APPROVED = "approved"


class TaskQuerySet(models.QuerySet["Task"]):
    def in_window(self, benchmark: Benchmark) -> Self:
        """Returns the tasks of the eligible commits in a benchmark's window, oldest first."""
        window = benchmark.source.window()
        tasks = self.filter(benchmark=benchmark, commit__reason="", commit__committed_at__range=window)
        tasks = tasks.select_related("benchmark__source", "commit", "spec", "draft", "validation")
        return tasks.order_by("commit__committed_at", "commit_id")

    def create_missing(self, benchmark: Benchmark) -> Self:
        """Creates a task for each eligible commit that has none, and returns all the tasks in the benchmark's window.

        In a fork, a new task starts out excluded if the forked page does not have its commit.
        """
        commits = benchmark.source.window_commits().eligible().filter(task=None).values_list("pk", "sha")
        is_fork = benchmark.kind == Kind.FORK
        pinned_shas = set(benchmark.pins.values_list("sha", flat=True)) if is_fork else set()
        now = timezone.now()
        tasks = []
        for commit_id, sha in commits:
            task = Task(benchmark=benchmark, commit_id=commit_id)
            if is_fork and sha not in pinned_shas:
                task.exclusion = NOT_ON_THE_PAGE
                task.excluded_at = now
            tasks.append(task)
        self.bulk_create(tasks, ignore_conflicts=True)
        return self.in_window(benchmark)

    def for_commits(self, benchmark: Benchmark, shas: Iterable[str]) -> list["Task"]:
        """Returns the tasks of the commits with these full ids, skipping any that is ineligible or outside the window.

        It first creates a task for each of the benchmark's eligible commits that has none.
        """
        return list(self.create_missing(benchmark).filter(commit__sha__in=shas))

    def get_by_commit(self, benchmark: Benchmark, sha: str) -> "Task":
        """Returns the task for the commit id that a person typed, after creating any of the benchmark's missing tasks.

        Refuses if the benchmark's window has no such commit, or if the commit is not eligible.
        """
        commit = benchmark.source.window_commits().get_by_ref(sha)
        if commit.reason:
            message = f"{commit} is not eligible: {commit.get_reason_display()}."
            raise Refusal(Code.NOT_ELIGIBLE, message, "Choose an eligible commit.")
        return self.create_missing(benchmark).get(commit=commit)


class Task(models.Model):
    """An eligible commit on its way into a version. It is ready once its spec is approved and it is valid."""

    benchmark = models.ForeignKey(Benchmark, models.CASCADE, related_name="tasks")
    commit = models.OneToOneField(Commit, models.CASCADE)
    # Each of these three points at the task's newest row of its kind.
    spec = models.ForeignKey("Spec", models.SET_NULL, null=True, related_name="+")
    draft = models.ForeignKey("Draft", models.SET_NULL, null=True, related_name="+")
    validation = models.ForeignKey("Validation", models.SET_NULL, null=True, related_name="+")
    pull_request = models.PositiveBigIntegerField(null=True, help_text="Its number, which a spec may not give.")
    exclusion = models.TextField(blank=True, help_text="Why a person left it out. This is published.")
    excluded_at = models.DateTimeField(null=True)
    excluded_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    # The grade of `assessment()`, or empty if there is none. It is kept here so that the database can filter by it.
    grade = models.CharField(max_length=10, blank=True, default="", db_default="")

    objects = TaskQuerySet.as_manager()

    def __str__(self) -> str:
        return str(self.commit)

    @property
    def validity(self) -> Validity:
        return self.validation.verdict if self.validation else Validity.PENDING

    def evidence(self) -> Evidence | None:
        """Returns what is known of the task's tests, or None if it is not valid or has not been audited."""
        found = self.validation.evidence if self.validation else None
        return Evidence.model_validate(found) if found else None

    def assessment(self) -> grades.Assessment | None:
        """Returns the task's grade with its reasons, or None if it lacks a spec or evidence."""
        evidence = self.evidence()
        return grades.assess(evidence, self.spec.text, self.spec.trace) if evidence and self.spec else None

    def blueprint(self) -> Blueprint:
        """Returns a valid task's blueprint, without the fail-to-pass tests that no sentence of its spec asks for."""
        assert self.validation
        blueprint = self.validation.blueprint()
        trace = self.spec.trace if self.spec else {}
        asked_for = tuple(test for test in blueprint.fail_to_pass if trace.get(test, True))
        # With no test left the task is unfair, and so is never run.
        return blueprint.model_copy(update={"fail_to_pass": asked_for or blueprint.fail_to_pass})

    def record_current_check(self, name: str) -> None:
        """Saves the name of the check that the task's running validation has reached, so that progress can be shown."""
        self.validations.filter(state=JobState.RUNNING).update(current_check=name)

    def pinned_definition(self) -> Definition | None:
        """Returns the definition that a fork's page or an import gave this task, or None if it has none."""
        is_imported = bool(self.commit.label)
        if self.benchmark.kind != Kind.FORK and not is_imported:
            return None
        pin = self.benchmark.pins.filter(sha=self.commit.sha).first()
        return Definition.model_validate_json(storage.get(pin.digest)) if pin else None


class Pin(models.Model):
    """The digest of the task definition that a forked page or an import prescribes for one commit of a benchmark."""

    benchmark = models.ForeignKey(Benchmark, models.CASCADE, related_name="pins")
    sha = models.CharField(max_length=64)
    digest = models.CharField(max_length=64)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["benchmark", "sha"], name="one_pin_a_commit")]


class Spec(models.Model):
    """One wording of a task's statement, with the results of its checks. An edit makes a new row."""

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
    # The JSON of each `specs.leaks.Leak` in the text.
    leaks = models.JSONField(default=list)
    # The text says too little to act on.
    is_thin = models.BooleanField()
    is_provisional = models.BooleanField(
        default=False, db_default=False, help_text="It is a draft that is finished once the deciding tests are known."
    )
    # For each fail-to-pass test, the sentence that a model found to ask for it, or "" if none does.
    trace = models.JSONField(default=dict, db_default={})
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
    def state(self) -> SpecState:
        if self.approved_at:
            return SpecState.APPROVED
        if self.leaks:
            return SpecState.LEAKS
        return SpecState.THIN if self.is_thin else SpecState.CLEAN


class Draft(Job):
    """A job that drafts a task's spec, with a model if there is a key that may pay for one, or traces its tests."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="drafts")
    replaces = models.ForeignKey(Spec, models.SET_NULL, null=True, related_name="+")
    is_trace = models.BooleanField(default=False, db_default=False, help_text="It finishes a model's draft.")
    # The JSON of a `specs.drafters.ModelChoice`, if a person chose the model.
    model_choice = models.JSONField(null=True)
    key_variable = models.TextField(blank=True, default="", db_default="", help_text="If its key is not stored.")
    key_is_stored = models.BooleanField(default=True, db_default=True)
    may_spend = models.BooleanField(default=True, help_text="A person has confirmed its cost on the workspace's key.")
    cap_microdollars = models.BigIntegerField(
        null=True, help_text="It pauses before its benchmark's drafts might cost the workspace more than this in all."
    )
    # The model cost of all its tries. A request counts as the most that it can cost, until its cost is known.
    microdollars = models.BigIntegerField(default=0, help_text="On the workspace's key.")
    operator_microdollars = models.BigIntegerField(default=0, help_text="On the operator's key.")


class DeletedDraft(models.Model):
    """A record of what the operator paid for drafting a spec of a benchmark that has since been deleted.

    It is kept so that deleting a benchmark frees none of the operator's monthly drafting budget.
    """

    created_at = models.DateTimeField(help_text="When the draft was created.")
    operator_microdollars = models.BigIntegerField()


class Preparation(Job):
    """A job that writes a task's harness and builds its environment ahead of validation."""

    task = models.OneToOneField(Task, models.CASCADE)
    harness_digest = models.CharField(max_length=64, blank=True, help_text="What validation tries first, if it built.")
    log = models.TextField(blank=True, help_text="The log of a build that failed.")

    def harness(self) -> Harness:
        return Harness.model_validate_json(storage.get(self.harness_digest))


class Validation(BilledJob):
    """A job that runs the checks on a task, and their results. The task is valid if it ends with a blueprint."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="validations")
    checks = models.JSONField(default=list, help_text="Each check that was reached: its name, result and log.")
    current_check = models.CharField(max_length=20, blank=True, db_default="", help_text="The last check to start.")
    # The tests that were found to be flaky, and so decide nothing.
    dropped_tests = models.JSONField(default=list)
    strength = models.PositiveSmallIntegerField(null=True, help_text="How many broken fixes the tests caught.")
    # The JSON of a valid task's `Evidence`. For a validation by a release that gathered none, an `Audit` adds it.
    evidence = models.JSONField(null=True)
    seconds = models.FloatField(null=True)
    # Only a valid task has these: its blueprint, and the packs that hold its git objects, by SHA-256.
    blueprint_digest = models.CharField(max_length=64, blank=True)
    packs = models.JSONField(default=list)
    has_old_grading = models.BooleanField(
        default=False, db_default=False, help_text="Its blueprint is from before patches were screened for tampering."
    )

    may_stop_early = models.BooleanField(
        default=False, db_default=False, help_text="It is cancelled if most commits are being lost to one cause."
    )

    def purpose(self) -> str:
        return f"of task {self.task} in {self.task.benchmark}"

    @property
    def verdict(self) -> Validity:
        if self.state == JobState.DONE:
            return Validity.VALID if self.blueprint_digest else Validity.INVALID
        return Validity.ERROR if self.state == JobState.FAILED else Validity.PENDING

    @property
    def failed_check(self) -> dict[str, str] | None:
        """The JSON of the check that made the task invalid, if one did."""
        return next((check for check in self.checks if check["result"] == "failed"), None)

    @property
    def failure_summary(self) -> str:
        """The reason why the task is not valid: its failed check, or else the job's error."""
        check = self.failed_check
        return f"{check['name']}: {check['summary']}" if check else self.error

    def set_evidence(self, evidence: Evidence) -> None:
        self.evidence = evidence.as_json()
        self.strength = evidence.strength.caught if evidence.strength.tried else None

    def blueprint(self) -> Blueprint:
        return Blueprint.model_validate_json(storage.get(self.blueprint_digest))


class Audit(Job):
    """A job that gathers the evidence for a task whose validation has none."""

    validation = models.OneToOneField(Validation, models.CASCADE)


class Revision(models.Model):
    """A task's statement and blueprint, fixed for good. They are kept in the store, in a file named by `digest`."""

    benchmark = models.ForeignKey(Benchmark, models.CASCADE, related_name="revisions")
    digest = models.CharField(max_length=64)
    statement = models.TextField()
    packs = models.JSONField()
    environment = models.CharField(max_length=64, blank=True, help_text="Its digest, for workers that have it already.")
    change_id = models.CharField(max_length=64, blank=True, default="", db_default="", help_text="Set by a suite.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["benchmark", "digest"], name="each_revision_once")]

    def definition(self) -> Definition:
        return Definition.model_validate_json(storage.get(self.digest))


class Lock(models.Model):
    """The exact environment to which a commit's declared dependencies were resolved.

    Later commits that declare the same dependencies reuse it.
    """

    source = models.ForeignKey(Source, models.CASCADE, related_name="locks")
    # The digest of the recipe's `declared_dependencies`.
    declared = models.CharField(max_length=64)
    as_of = models.DateTimeField()
    environment = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["source", "declared", "as_of"], name="each_lock_once")]


class SharedPack(models.Model):
    """A stored git pack with one whole tree of a source. Each task stores only the objects that this pack lacks."""

    source = models.OneToOneField(Source, models.CASCADE)
    tree = models.CharField(max_length=64)
    digest = models.CharField(max_length=64)
