"""The mining job: fetches a source's repository, and records each new commit with its eligibility."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from operator import attrgetter

from django.db import transaction
from django.db.models.functions import Now

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host.git import Files, Repository
from fullbench.jobs.kinds import RecordResult
from fullbench.util import bulk_insert
from fullbench.util.text import likely_cause
from mining import licences, proposals, selection
from mining.forges import pull_requests
from mining.git import history, mirrors
from mining.git.history import LogEntry
from mining.kernel import postings
from mining.models import Commit, IneligibleReason, MiningRun, Source
from mining.source_settings import TaskUnit
from sandboxes.builds.errors import BuildFailed
from sandboxes.recipes.protocol import Project, Recipe

# Commits are saved in batches. After the last batch the job ends, and the source is marked as having more.
ELIGIBLE_PER_BATCH = 500
MAX_BATCHES = 20
_COMMITS_TO_TRY = 3

# The columns that a source's settings decide, and that mining again rewrites.
_COLUMNS_FROM_SETTINGS = ["parent", "message", "pull_number", "reason", "recipe", "test_files", "code_files", "shape"]

# A commit from git, with the number of the pull request that it merges.
_NumberedEntry = tuple[LogEntry, int | None]


def run_mining(run: MiningRun) -> RecordResult:
    """Does a mining job: fetches the source's repository, and saves each new commit in its window with its eligibility.

    It also detects the licence, and looks up kernel commits' public dates. Returns a function that marks the source as
    mined, to be called when the job is marked done. A job with `only_checks` set only records whether the repository is
    still public.
    """
    source = run.source
    if run.only_checks:
        with _track_visibility(source):
            mirrors.require_readable(source.repository)
        return lambda: None
    with ExitStack() as stack:
        with _track_visibility(source):
            mirror = stack.enter_context(
                mirrors.open_history(source.repository, source.history_since(), source.access())
            )
        with mirror.files(mirrors.HEAD) as files:
            licence = licences.detect(files)
            proposal = proposals.propose_for_source(files, source.parsed_settings, source.effective_recipe)
        remaining = _mine(source, mirror)
        recipe_problem = _recipe_problem(source, mirror)
        patches = postings.pending_patches(source, mirror)
    lookup_error = postings.update_public_dates(source, patches)
    # If the window was moved meanwhile, the job that was queued for the new one sets these.
    same_window = Source.objects.filter(pk=source.pk, since=source.since, until=source.until)
    return lambda: same_window.update(
        has_more=remaining > 0,
        mined_at=Now(),
        licence=licence,
        recipe_problem=recipe_problem,
        proposed_settings=proposal,
        posting_trouble=lookup_error,
    )


@contextmanager
def _track_visibility(source: Source) -> Iterator[None]:
    """Records in the source's `hidden_since` whether the code in the `with` block could read the repository.

    The field is set if the repository is refused as not public, and cleared on success. Any other error, such as a
    network error, leaves it unchanged.
    """
    row = Source.objects.filter(pk=source.pk)
    try:
        yield
    except Refusal as refusal:
        if refusal.code == Code.REPOSITORY_NOT_PUBLIC:
            row.filter(hidden_since=None).update(hidden_since=Now())
        raise
    row.update(hidden_since=None)


def _mine(source: Source, mirror: Repository) -> int:
    """Records the new commits in a source's window, at most MAX_BATCHES batches, and returns how many are left."""
    remaining, entries = _read_new_entries(source, mirror)
    patch_id_cache: dict[str, str] = {}
    with mirror.files(mirrors.HEAD) as files:
        recipes = source.recipes_for_files(files)
        new_commits = (_build_commit(source, recipes, files, *entry) for entry in entries)
        for commits in islice(_batches(new_commits), MAX_BATCHES):
            _mark_duplicates(source, mirror, commits, patch_id_cache)
            _save(source, commits)
            remaining -= len(commits)
    return remaining


def _recipe_problem(source: Source, mirror: Repository) -> str:
    """Returns why no recipe can run the tests of any of the newest eligible commits, or else an empty string.

    It only reads the commits' files, so it finds such things as an unknown test runner, and no failure to build.
    """
    if source.effective_recipe.is_large:
        return ""
    problems = []
    for commit in source.window_commits().eligible().reverse()[:_COMMITS_TO_TRY]:
        # The project's folder may be missing before the commit, so both trees are the one after it.
        with mirror.files(f"{commit.sha}:{source.parsed_settings.folder}") as files:
            project = Project(files, files, commit.committed_at, tests=commit.test_files, code=commit.code_files)
            try:
                source.recipe_for_commit(commit).declared_dependencies(project)
            except BuildFailed as error:
                problems.append(likely_cause(str(error)))
            else:
                return ""
    return problems[0] if problems else ""


def _read_new_entries(source: Source, mirror: Repository) -> tuple[int, Iterator[_NumberedEntry]]:
    """Returns how many commits or pull requests in the window are not recorded yet, and an iterator over them."""
    settings = source.parsed_settings
    known_shas = set(source.commits.exclude(reason=IneligibleReason.UNSELECTED).values_list("sha", flat=True))
    if settings.unit == TaskUnit.PULL_REQUESTS:
        return pull_requests.read_changes(source, mirror, known_shas)
    shas = [sha for sha in history.shas_in_window(mirror, mirrors.HEAD, *source.window()) if sha not in known_shas]
    entries = history.read_commits(mirror, shas, settings.folder)
    if not source.is_private:
        return len(shas), ((entry, None) for entry in entries)
    return len(shas), ((entry, pull_requests.number_in_message(entry.message)) for entry in entries)


def _batches(commits: Iterator[Commit]) -> Iterator[list[Commit]]:
    """Yields newly mined commits in batches.

    A batch ends when it holds ELIGIBLE_PER_BATCH eligible commits. The last batch may hold fewer.
    """
    batch = []
    eligible = 0
    for commit in commits:
        batch.append(commit)
        if not commit.reason:
            eligible += 1
        if eligible == ELIGIBLE_PER_BATCH:
            yield batch
            batch = []
            eligible = 0
    if batch:
        yield batch


def _build_commit(
    source: Source, recipes: list[Recipe], files: Files, entry: LogEntry, pull_number: int | None
) -> Commit:
    """Returns an unsaved `Commit` row for a git log entry. `files` serves only to read the repository's blobs."""
    selected = selection.select(entry, recipes, lambda file: (files.blob(file.old_blob), files.blob(file.blob)))
    public_date, origin = selection.public_date(entry)
    return Commit(
        source_id=source.pk,
        sha=entry.sha,
        parent=entry.parents[0] if entry.parents else "",
        message=entry.message,
        pull_number=pull_number,
        committed_at=entry.committed_at,
        public_date=public_date,
        public_date_origin=origin,
        reason=selected.reason,
        recipe="" if selected.recipe == recipes[0].name else selected.recipe,
        test_files=selected.test_files,
        code_files=selected.code_files,
        shape="" if selected.reason else selection.shape(entry),
    )


def _mark_duplicates(source: Source, mirror: Repository, commits: list[Commit], patch_id_cache: dict[str, str]) -> None:
    """Marks as ineligible each new commit, such as a cherry-pick, that repeats an earlier eligible commit's change."""
    new = {commit.sha: commit for commit in commits if not commit.reason}
    recorded = source.commits.filter(reason="", shape__in={commit.shape for commit in new.values()})
    shapes = dict(recorded.values_list("sha", "shape")) | {sha: commit.shape for sha, commit in new.items()}
    shape_counts = Counter(shapes.values())
    suspects = [sha for sha, shape in shapes.items() if shape_counts[shape] > 1]
    if uncached := [sha for sha in suspects if sha not in patch_id_cache]:
        patch_id_cache |= history.patch_ids(mirror, uncached)
    seen = set()
    for sha in suspects:
        if patch_id := patch_id_cache.get(sha):
            if patch_id in seen and sha in new:
                new[sha].reason = IneligibleReason.DUPLICATE
            seen.add(patch_id)


@transaction.atomic
def _save(source: Source, commits: list[Commit]) -> None:
    """Inserts newly mined commits into the database.

    Commits that are already recorded are updated. Nothing is saved if the source's settings or recipe have changed
    since this mining job read them.
    """
    current = Source.objects.select_for_update(no_key=True).get(pk=source.pk)
    if (current.settings, current.recipe) != (source.settings, source.recipe):
        return
    on_conflict = "UPDATE SET " + ", ".join(f"{column} = EXCLUDED.{column}" for column in _COLUMNS_FROM_SETTINGS)
    fields = [field for field in Commit._meta.concrete_fields if not field.primary_key]
    rows = map(attrgetter(*(field.attname for field in fields)), commits)
    bulk_insert.insert_rows(Commit, fields, rows, f"ON CONFLICT (source_id, sha) DO {on_conflict}")
