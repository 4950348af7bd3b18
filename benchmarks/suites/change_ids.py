"""Gives each task an id for its change, which is the same in a fork or a vendored copy of its repository."""

import hashlib
import re

from benchmarks.runs.models import VersionTask
from benchmarks.tasks import git_objects
from benchmarks.tasks.models import Revision

# Unrelated projects can make the same fix of fewer lines, so its tests must then be the same too.
_MIN_DISTINCT_LINES = 6


def change_id(entry: VersionTask) -> str:
    """Returns a digest of the lines that a task's fix adds and removes, wherever they are. It is worked out once."""
    revision = entry.revision
    if not revision.change_id:
        blueprint = revision.definition().blueprint
        assert entry.task
        commit = entry.task.commit
        fix = [change for change in blueprint.reference if change.path in commit.code_files]
        tests = [change for change in blueprint.hidden if change.path in commit.test_files]
        with git_objects.open_source_workbench(revision.benchmark.source, blueprint, revision.packs) as bench:
            diffs = [bench.trees.diff(bench.base, bench.trees.with_changes(bench.base, each)) for each in (fix, tests)]
        revision.change_id = digest_changes(*diffs) or revision.digest
        Revision.objects.filter(pk=revision.pk).update(change_id=revision.change_id)
    return revision.change_id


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
