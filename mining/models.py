"""A source, its mining jobs, and the commits that mining has recorded."""

import re
from collections.abc import Collection
from datetime import UTC, date, datetime, time
from enum import StrEnum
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
from sandboxes.recipes import RECIPES, get_recipe, suitable_recipes
from sandboxes.recipes.commands.recipe import GENERIC_RECIPE
from sandboxes.recipes.protocol import Recipe

# The `recipe` of a source whose commits were made from imported tasks. Each such commit names its own recipe.
IMPORTED_RECIPE = "imported"


class MiningState(StrEnum):
    """The state of a source's latest mining job."""

    IDLE = "idle"
    QUEUED = "queued"
    MINING = "mining"
    FAILED = "failed"


_STATE_BY_JOB_STATE: dict[str, MiningState] = {
    JobState.QUEUED: MiningState.QUEUED,
    JobState.RUNNING: MiningState.MINING,
    JobState.FAILED: MiningState.FAILED,
}


class IneligibleReason(models.TextChoices):
    """The reason why a commit cannot become a task. The first that applies is recorded."""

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
    # A commit has this after its source's settings have changed.
    UNSELECTED = "unselected", "selected under earlier settings only"


class PublicDateOrigin(StrEnum):
    """The evidence for the day on which a mined commit became public."""

    AUTHOR_DATE = "author_date"
    COMMITTER_DATE = "committer_date"
    # The first posting to a mailing list.
    LORE = "lore"
    # The task was imported, and its date is that of the commit that was made for it.
    IMPORTED = "imported"


class Source(models.Model):
    """A repository, a recipe and a window of dates, from which a benchmark's commits are mined."""

    workspace = models.ForeignKey(Workspace, models.CASCADE)
    repository = models.TextField(help_text="A canonical URL, or a local path.")
    is_private = models.BooleanField(default=False)
    recipe = models.CharField(max_length=40)
    settings = models.JSONField(default=dict, help_text="Its SourceSettings.")
    proposed_settings = models.TextField(blank=True, help_text="What its CI files suggest adding to them, as YAML.")
    since = models.DateField()
    until = models.DateField(null=True)
    has_more = models.BooleanField(default=True, help_text="The window may hold commits not yet recorded.")
    mined_at = models.DateTimeField(null=True)
    licence = models.TextField(blank=True)
    hidden_since = models.DateTimeField(null=True, help_text="When the repository was found to be no longer public.")
    had_forge = models.BooleanField(null=True, help_text="A private source's forge could be asked at its last mining.")
    recipe_problem = models.TextField(blank=True, db_default="", help_text="Why no recipe can run the newest tests.")
    posting_trouble = models.TextField(blank=True, help_text="Why the last mailing list lookup failed.")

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
    def is_imported(self) -> bool:
        """True if the source's commits were made from imported tasks, and not mined."""
        return self.recipe == IMPORTED_RECIPE

    @property
    def has_private_settings(self) -> bool:
        return self.is_private and bool(self.settings)

    @property
    def parsed_settings(self) -> SourceSettings:
        """The source's settings, with the defaults for any that it lacks."""
        return SourceSettings.model_validate(self.settings)

    @property
    def effective_recipe(self) -> Recipe:
        """The source's recipe, with its settings applied."""
        if self.is_imported:
            return GENERIC_RECIPE
        return self._configured_recipe(self.recipe)

    def recipes_for_files(self, paths: Collection[str]) -> list[Recipe]:
        """Returns the recipes that may run a commit's tests: the source's own, and then any other that suits the files.

        `paths` are the repository's files. A kernel, and a project with its own commands, have one recipe only.
        """
        own = self.effective_recipe
        if own.is_large or own.name not in RECIPES:
            return [own]
        prefix = f"{folder}/" if (folder := self.parsed_settings.folder) else ""
        paths = {path.removeprefix(prefix) for path in paths if path.startswith(prefix)}
        others = [recipe for recipe in suitable_recipes(paths) if recipe.name != own.name and not recipe.is_large]
        return [own, *(self._configured_recipe(recipe.name) for recipe in others)]

    def recipe_for_commit(self, commit: "Commit") -> Recipe:
        """Returns the recipe that a commit names, or else the source's."""
        return self._configured_recipe(commit.recipe) if commit.recipe else self.effective_recipe

    def _configured_recipe(self, name: str) -> Recipe:
        if self.settings:
            return self.parsed_settings.apply_to_recipe(name, self.workspace_id)
        return get_recipe(name)

    def access(self) -> Access:
        """Returns the credentials with which the repository is fetched."""
        if not self.is_private:
            return ANONYMOUS
        return for_private_repository(self.workspace, self.repository, self.parsed_settings)

    def indexes(self) -> Indexes:
        """Returns the package indexes that the source's environments are built from."""
        return package_indexes(self.workspace, self.parsed_settings) if self.has_private_settings else Indexes()

    def history_since(self, commit: "Commit | None" = None) -> date | None:
        """Returns the day that the mirror's history must reach back to, or None if the whole history is to be fetched.

        Only a large recipe, such as the Linux kernel's, gets a day. It is early enough for the source's window and, if
        a commit is given, for that commit too.
        """
        if not self.effective_recipe.is_large:
            return None
        return min(self.since, commit.committed_at.date()) if commit else self.since

    def window(self) -> tuple[datetime, datetime]:
        """Returns the first and the last moment of the source's window, both inclusive, in UTC."""
        return datetime.combine(self.since, time.min, UTC), datetime.combine(self.until or date.max, time.max, UTC)

    def window_commits(self) -> "CommitQuerySet":
        """Returns the recorded commits in the window, eligible or not."""
        commits = Commit.objects.filter(source=self, committed_at__range=self.window())
        return commits.exclude(reason=IneligibleReason.UNSELECTED)

    def window_starts_at_first_commit(self) -> bool:
        """Tells whether the window has the repository's first commit, so that an earlier start would add nothing."""
        first = self.window_commits().first()
        return bool(first and not first.parent)

    def latest_run(self) -> "MiningRun | None":
        """Returns the latest job that mines this source, ignoring those that only check that it is public."""
        return self.runs.filter(only_checks=False).order_by("pk").last()

    @property
    def state(self) -> MiningState:
        run = self.latest_run()
        return _STATE_BY_JOB_STATE.get(run.state, MiningState.IDLE) if run else MiningState.IDLE


class MiningRun(Job):
    """A job that fetches a source's repository and records its new commits.

    If `only_checks` is set, the job only checks that the repository is still public.
    """

    source = models.ForeignKey(Source, models.CASCADE, related_name="runs")
    only_checks = models.BooleanField(default=False, help_text="It only checks that the repository is still public.")


class CommitQuerySet(models.QuerySet["Commit"]):
    def eligible(self) -> Self:
        """Returns the commits that can become tasks."""
        return self.filter(reason="")

    def not_looked_up(self) -> Self:
        """Returns the eligible commits that no mailing list archive has answered about."""
        return self.eligible().filter(was_looked_up=False)

    def count_by_reason(self) -> dict[str, int]:
        """Returns how many commits are ineligible for each reason that occurs, in the order of the reasons."""
        counts = dict(self.order_by().values_list("reason").annotate(models.Count("pk")))
        return {reason: counts[reason] for reason in IneligibleReason.values if reason in counts}

    def get_by_ref(self, typed: str) -> "Commit":
        """Returns the commit named by the start of its id, its pull request's number, or its imported task's name.

        Refuses if no commit matches, or if several commits' ids start with the text.
        """
        ref = typed.strip().lower()
        if ref and (imported := self.filter(label__iexact=ref).first()):
            return imported
        if as_pull_request := re.fullmatch(r"(#|!|pr ?#?|mr ?!?)?([1-9][0-9]{0,8})", ref):
            prefix, number = as_pull_request.groups()
            if merged := self.filter(pull_number=number).last():
                return merged
            # Four or more bare digits may still be the start of an id.
            if prefix or len(ref) < 4:
                step = "Check the number, or give four or more digits of a commit's id."
                raise Refusal(Code.BAD_COMMIT, f"No change in the window is pull request {number}.", step)
        if not re.fullmatch(r"[0-9a-f]{4,64}", ref):
            raise Refusal(Code.BAD_COMMIT, f"{typed[:70]!r} is not a commit id.", "Give four or more of its digits.")
        matches = list(self.filter(sha__startswith=ref)[:2])
        if not matches:
            raise Refusal(Code.NOT_FOUND, f"No mined commit in the window starts with {ref}.", "Check the id.")
        if len(matches) > 1:
            raise Refusal(Code.AMBIGUOUS_COMMIT, f"More than one commit starts with {ref}.", "Give more digits.")
        return matches[0]


class Commit(models.Model):
    """A mined commit, stored without its author's name or email address.

    If the row stands for a pull request, it is the pull request's last commit, and `parent` is the commit before the
    whole pull request.
    """

    source = models.ForeignKey(Source, models.CASCADE, related_name="commits")
    sha = models.CharField(max_length=64)
    parent = models.CharField(max_length=64, blank=True)
    message = models.TextField(blank=True)
    pull_number = models.PositiveBigIntegerField(
        null=True, help_text="In a private source: the request that it merges."
    )
    # Only the commit of an imported task has these two.
    label = models.CharField(max_length=200, blank=True, help_text="The imported task's name.")
    digest = models.CharField(max_length=71, blank=True, help_text="The digest of the files that it was imported from.")
    # The recipe is empty if it is the source's own.
    recipe = models.CharField(max_length=40, blank=True)
    committed_at = models.DateTimeField()
    # The earliest day on which a model could have seen the change.
    public_date = models.DateField()
    public_date_origin = models.CharField(max_length=20)
    was_looked_up = models.BooleanField(default=False, help_text="The mailing lists have answered about it.")
    # The reason is empty for an eligible commit.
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
