"""Gives each task an id for its change, which is the same in a fork or a vendored copy of its repository."""

import hashlib
import re
import threading
from collections.abc import Iterable

from cachetools import LRUCache, cached

from benchmarks.runs.models import Version, VersionTask
from benchmarks.tasks import git_objects
from benchmarks.tasks.models import Revision

# Unrelated projects can make the same fix of fewer lines, so its tests must then be the same too.
_MIN_DISTINCT_LINES = 6


def change_id(entry: VersionTask) -> str:
    """Returns a digest of the lines that a task's fix adds and removes, wherever they are."""
    return entry.revision.change_id or _compute_change_id(entry)


def store_change_ids(versions: Iterable[Version]) -> None:
    """Stores the ids that the tasks of these versions lack, so that reading a suite's results opens no repository."""
    for entry in VersionTask.objects.filter(version__in=versions, revision__change_id="").select_related("revision"):
        Revision.objects.filter(pk=entry.revision_id).update(change_id=_compute_change_id(entry))


@cached(LRUCache(50_000), key=lambda entry: entry.revision.digest, lock=threading.Lock())
def _compute_change_id(entry: VersionTask) -> str:
    revision = entry.revision
    blueprint = revision.definition().blueprint
    assert entry.task
    commit = entry.task.commit
    fix = [change for change in blueprint.reference if change.path in commit.code_files]
    tests = [change for change in blueprint.hidden if change.path in commit.test_files]
    with git_objects.open_source_workbench(revision.benchmark.source, blueprint, revision.packs) as bench:
        diffs = [bench.trees.diff(bench.base, bench.trees.with_changes(bench.base, each)) for each in (fix, tests)]
    return digest_changes(*diffs) or revision.digest


def digest_changes(fix: bytes, tests: bytes) -> str:
    """Returns the id of a change from the diffs of its fix and its tests, or an empty string if it changes no line."""
    lines = _changed_lines(fix)
    if len(lines) < _MIN_DISTINCT_LINES:
        lines += _changed_lines(tests)
    return hashlib.sha256(b"\n".join(lines)).hexdigest() if lines else ""


def _changed_lines(diff: bytes) -> list[bytes]:
    """Returns a diff's added and removed lines, sorted and without white space. Blank ones are left out."""
    hunks = (section.partition(b"\n@@")[2] for section in re.split(rb"(?m)^diff --git ", diff))
    lines = (b"".join(line.split()) for text in hunks for line in text.split(b"\n") if line[:1] in (b"+", b"-"))
    return sorted(line for line in lines if len(line) > 1)
