import re
from datetime import UTC, date, datetime, time
from typing import Self

from django.db import models
from django.db.models import F, Q

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs.models import Job, JobState
from fullbench.workspaces.models import Workspace
from mining.access import ANONYMOUS, Access, for_private_repository, package_indexes
from mining.source_settings import SourceSettings
from sandboxes.builds.indexes import Indexes
from sandboxes.recipes import get_recipe
from sandboxes.recipes.commands.recipe import GENERIC_RECIPE
from sandboxes.recipes.protocol import Recipe

IMPORTED_RECIPE = "imported"


class Source(models.Model):
    """A repository, a recipe and a window of dates."""

    workspace = models.ForeignKey(Workspace, models.CASCADE)
    repository = models.TextField(help_text="A canonical URL, or a local path.")
    is_private = models.BooleanField(default=False)
    recipe = models.CharField(max_length=40)
    settings = models.JSONField(default=dict, help_text="A private one's, as a Tuning.")
    since = models.DateField()
    until = models.DateField(null=True)
    has_more = models.BooleanField(default=True, help_text="The window may hold commits not yet recorded.")
    mined_at = models.DateTimeField(null=True)
    licence = models.TextField(blank=True)
    hidden_since = models.DateTimeField(null=True, help_text="When the repository was found to be public no more.")
    had_forge = models.BooleanField(null=True, help_text="A private one's forge could be asked when it was last mined.")
    posting_trouble = models.TextField(blank=True, help_text="Why the last look-up of a posting failed.")

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["workspace", "repository", "recipe"], condition=Q(is_private=False), name="one_public_source"
            ),
            models.CheckConstraint(condition=Q(until=None) | Q(until__gte=F("since")), name="window_in_order"),
        ]

    def __str__(self) -> str:
        return "imported tasks" if self.is_imported else self.repository

    @property
    def effective_recipe(self) -> Recipe:
        if self.is_imported:
            return GENERIC_RECIPE
        return (
            self.parsed_settings.apply_to_recipe(self.recipe, self.workspace_id)
            if self.has_private_settings
            else get_recipe(self.recipe)
        )

    @property
    def is_imported(self) -> bool:
        """Its commits were made from tasks, and not mined."""
        return self.recipe == IMPORTED_RECIPE

    def recipe_for_commit(self, commit: "Commit") -> Recipe:
        return get_recipe(commit.recipe) if commit.recipe else self.effective_recipe

    @property
    def has_private_settings(self) -> bool:
        return self.is_private and bool(self.settings)

    @property
    def parsed_settings(self) -> SourceSettings:
        return SourceSettings.model_validate(self.settings if self.has_private_settings else {})

    def access(self) -> Access:
        return (
            for_private_repository(self.workspace, self.repository, self.parsed_settings)
            if self.is_private
            else ANONYMOUS
        )

    def indexes(self) -> Indexes:
        return package_indexes(self.workspace, self.parsed_settings) if self.has_private_settings else Indexes()

    def history_since(self, commit: "Commit | None" = None) -> date | None:
        """How far back its mirror must reach, for the window and for that commit. None is all the way."""
        return (
            min(self.since, commit.committed_at.date() if commit else self.since)
            if self.effective_recipe.is_large
            else None
        )

    def window(self) -> tuple[datetime, datetime]:
        """Inclusive at both ends."""
        last = self.until or datetime.max.replace(tzinfo=UTC).date()
        return datetime.combine(self.since, time.min, UTC), datetime.combine(last, time.max, UTC)

    def window_commits(self) -> "CommitQuerySet":
        return Commit.objects.filter(source=self, committed_at__range=self.window()).exclude(
            reason=IneligibleReason.UNSELECTED
        )

    def latest_run(self) -> "MiningRun | None":
        return self.runs.filter(only_checks=False).order_by("pk").last()

    @property
    def state(self) -> str:
        run = self.latest_run()
        names: dict[str, str] = {JobState.QUEUED: "queued", JobState.RUNNING: "mining", JobState.FAILED: "failed"}
        return names.get(run.state, "idle") if run else "idle"


class MiningRun(Job):
    source = models.ForeignKey(Source, models.CASCADE, related_name="runs")
    only_checks = models.BooleanField(default=False, help_text="It only sees whether the repository is still public.")


class IneligibleReason(models.TextChoices):
    """Why a commit is not eligible. The first that applies is recorded."""

    MERGE = "merge", "a merge"
    ROOT = "root", "no parent"
    REVERT = "revert", "a revert"
    BINARY = "binary", "changes a binary file"
    SUBMODULE = "submodule", "changes a submodule"
    TOO_MANY_FILES = "too_many_files", "too many files"
    TOO_MANY_LINES = "too_many_lines", "too many lines"
    NO_TESTS = "no_tests", "adds or changes no test"
    NO_CODE = "no_code", "changes no code"
    DUPLICATE = "duplicate", "the same patch as an earlier commit"
    # Only a private benchmark has this.
    UNSELECTED = "unselected", "selected under earlier settings only"


class CommitQuerySet(models.QuerySet["Commit"]):
    def eligible(self) -> Self:
        return self.filter(reason="")

    def undated(self) -> Self:
        """Those whose posting, if their recipe has any, is still to be looked for."""
        return self.eligible().filter(was_looked_up=False)

    def count_by_reason(self) -> dict[str, int]:
        counts = dict(self.order_by().values_list("reason").annotate(models.Count("pk")))
        return {reason: counts[reason] for reason in IneligibleReason.values if reason in counts}

    def get_by_ref(self, typed: str) -> "Commit":
        """By its id, the number of its pull request, or its name as an imported task."""
        prefix = typed.strip().lower()
        if prefix and (imported := self.filter(label__iexact=prefix).first()):
            return imported
        if number := re.fullmatch(r"(#|!|pr ?#?|mr ?!?)?([1-9][0-9]{0,8})", prefix):
            if merged := self.filter(pull_number=number[2]).last():
                return merged
            if number[1] or len(prefix) < 4:
                step = "Check the number, or give four or more digits of a commit's id."
                raise Refusal(Code.BAD_COMMIT, f"No change in the window is pull request {number[2]}.", step)
        if not re.fullmatch(r"[0-9a-f]{4,64}", prefix):
            raise Refusal(Code.BAD_COMMIT, f"{typed[:70]!r} is not a commit id.", "Give four or more of its digits.")
        found = list(self.filter(sha__startswith=prefix)[:2])
        if not found:
            raise Refusal(Code.NOT_FOUND, f"No mined commit in the window starts with {prefix}.", "Check the id.")
        if len(found) > 1:
            raise Refusal(Code.AMBIGUOUS_COMMIT, f"More than one commit starts with {prefix}.", "Give more digits.")
        return found[0]


class Commit(models.Model):
    """It holds no author's name or address. A public one never changes, but that its posting may be found later.

    For a pull request it is the last commit, and its parent is where the request started.
    """

    source = models.ForeignKey(Source, models.CASCADE, related_name="commits")
    sha = models.CharField(max_length=64)
    parent = models.CharField(max_length=64, blank=True)
    message = models.TextField(blank=True)
    pull_number = models.PositiveBigIntegerField(null=True, help_text="A private one's: the request that it merges.")
    # Only an imported task has these.
    label = models.CharField(max_length=200, blank=True, help_text="Its name.")
    digest = models.CharField(max_length=71, blank=True, help_text="Of what it was imported from.")
    recipe = models.CharField(max_length=40, blank=True)
    committed_at = models.DateTimeField()
    public_date = models.DateField()
    public_date_origin = models.CharField(max_length=20)
    was_looked_up = models.BooleanField(default=False, help_text="The mailing lists have answered about it.")
    reason = models.CharField(max_length=20, choices=IneligibleReason, blank=True)
    test_files = models.JSONField(default=list)
    code_files = models.JSONField(default=list)
    shape = models.CharField(max_length=64, blank=True, help_text="A hash of paths and line counts.")

    objects = CommitQuerySet.as_manager()

    class Meta:
        ordering = ["committed_at", "pk"]
        indexes = [models.Index(fields=["source", "committed_at"], name="commits_in_order")]
        constraints = [models.UniqueConstraint(fields=["source", "sha"], name="each_commit_once")]

    def __str__(self) -> str:
        return self.label or self.sha[:10]

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]
