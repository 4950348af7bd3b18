"""The mining job."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from operator import attrgetter

from django.db import transaction
from django.db.models.functions import Now

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host.git import Repository
from fullbench.jobs.kinds import RecordResult
from fullbench.util import bulk_insert
from mining import licences, selection
from mining.forges import pull_requests
from mining.git import history, mirrors
from mining.kernel import postings
from mining.models import Commit, IneligibleReason, MiningRun, Source

ELIGIBLE_IN_A_PASS = 500
MOST_PASSES = 20
# What a private benchmark's settings decide.
_SELECTED = ["parent", "message", "pull_number", "reason", "test_files", "code_files", "shape"]


def run_mining(run: MiningRun) -> RecordResult:
    source = run.source
    with ExitStack() as reading:
        with _noting_if_public(source):
            if run.only_checks:
                mirrors.require_readable(source.repository)
                return lambda: None
            mirror = reading.enter_context(
                mirrors.open_history(source.repository, source.history_since(), source.access())
            )
        with mirror.files(mirrors.HEAD) as files:
            licence = licences.detect(files)
        left = _mine(source, mirror)
        patches = postings.waiting(source, mirror)
    trouble = postings.look_up(source, patches)
    # If the window was moved meanwhile, the run that was queued for the new one has the last word.
    same_window = Source.objects.filter(pk=source.pk, since=source.since, until=source.until)
    return lambda: same_window.update(has_more=left > 0, mined_at=Now(), licence=licence, posting_trouble=trouble)


def _mine(source: Source, mirror: Repository) -> int:
    """Returns how many commits are left."""
    known = set(source.commits.exclude(reason=IneligibleReason.UNSELECTED).values_list("sha", flat=True))
    if source.parsed_settings.unit == "pull_requests":
        left, entries = pull_requests.read(source, mirror, known)
    else:
        waiting = [sha for sha in history.in_window(mirror, mirrors.HEAD, *source.window()) if sha not in known]
        read, left = history.read_commits(mirror, waiting, source.parsed_settings.folder), len(waiting)
        entries = ((entry, pull_requests.number_in(entry.message) if source.is_private else None) for entry in read)
    patch_ids: dict[str, str] = {}
    for commits in islice(_passes(source, entries), MOST_PASSES):
        _record(source, mirror, commits, patch_ids)
        left -= len(commits)
    return left


@contextmanager
def _noting_if_public(source: Source) -> Iterator[None]:
    """A network error is a Fault, and shows nothing either way."""
    row = Source.objects.filter(pk=source.pk)
    try:
        yield
    except Refusal as refusal:
        if refusal.code == Code.REPOSITORY_NOT_PUBLIC:
            row.filter(hidden_since=None).update(hidden_since=Now())
        raise
    row.update(hidden_since=None)


def _passes(source: Source, entries: Iterator[tuple[history.LogEntry, int | None]]) -> Iterator[list[Commit]]:
    recipe, commits, eligible = source.effective_recipe, [], 0
    for entry, number in entries:
        chosen = selection.select(entry, recipe)
        day, origin = selection.public_date(entry)
        commit = Commit(
            source_id=source.pk,
            sha=entry.sha,
            parent=entry.parents[0] if entry.parents else "",
            message=entry.message,
            pull_number=number,
            committed_at=entry.committed_at,
            public_date=day,
            public_date_origin=origin,
            reason=chosen.reason,
            test_files=chosen.test_files,
            code_files=chosen.code_files,
            shape="" if chosen.reason else selection.shape(entry),
        )
        commits.append(commit)
        eligible += not chosen.reason
        if eligible == ELIGIBLE_IN_A_PASS:
            yield commits
            commits, eligible = [], 0
    if commits:
        yield commits


def _record(source: Source, mirror: Repository, commits: list[Commit], patch_ids: dict[str, str]) -> None:
    """`patch_ids` keeps those that earlier passes have worked out."""
    new = {commit.sha: commit for commit in commits if not commit.reason}
    recorded = source.commits.filter(reason="", shape__in={commit.shape for commit in new.values()})
    shapes = dict(recorded.values_list("sha", "shape")) | {sha: commit.shape for sha, commit in new.items()}
    alike = Counter(shapes.values())
    suspects = [sha for sha, shape in shapes.items() if alike[shape] > 1]
    if unknown := [sha for sha in suspects if sha not in patch_ids]:
        patch_ids |= history.patch_ids(mirror, unknown)
    seen = set()
    for sha in filter(patch_ids.__contains__, suspects):
        if patch_ids[sha] in seen and sha in new:
            new[sha].reason = IneligibleReason.DUPLICATE
        seen.add(patch_ids[sha])
    fields = [field for field in Commit._meta.concrete_fields if not field.primary_key]
    again = (
        f"UPDATE SET {', '.join(f'{name} = EXCLUDED.{name}' for name in _SELECTED)}" if source.is_private else "NOTHING"
    )
    with transaction.atomic():
        if (
            not source.is_private
            or Source.objects.select_for_update(no_key=True).get(pk=source.pk).settings == source.settings
        ):
            values = map(attrgetter(*(field.attname for field in fields)), commits)
            bulk_insert.insert_rows(Commit, fields, values, f"ON CONFLICT (source_id, sha) DO {again}")
