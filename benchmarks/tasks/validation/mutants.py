"""Fixes that are broken on purpose, to see whether the tests notice."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from benchmarks.tasks.preparation.task_preparer import Prepared
from fullbench.host.git import Change
from sandboxes.harness import path_matcher
from sandboxes.workbench.git_trees import PatchDoesNotApply


class _Hunk(NamedTuple):
    path: str
    number: int
    text: bytes
    patch: bytes


def broken_fixes(prepared: Prepared) -> Iterator[tuple[str, list[Change]]]:
    """The reference with one code file reverted, or one hunk when there is one file or the recipe says so.

    Largest first.
    """
    trees, base, reference = prepared.bench.trees, prepared.bench.base, prepared.blueprint.reference
    stays = path_matcher(prepared.recipe.from_base)
    reference = tuple(change for change in reference if not stays(change.path))
    fixed = trees.with_changes(base, reference)
    diffs = {path: trees.diff(base, fixed, path) for path in prepared.code_files}
    if len(diffs) > 1 and not prepared.recipe.breaks_by_hunk:
        for path in sorted(diffs, key=lambda path: -len(diffs[path])):
            yield f"without the change to {path}", [change for change in reference if change.path != path]
        return
    hunks = [hunk for path, diff in diffs.items() for hunk in _hunks(path, diff)]
    for hunk in sorted(hunks, key=lambda hunk: -len(hunk.text)) if len(hunks) > 1 else ():
        path = hunk.path
        with (
            suppress(PatchDoesNotApply),
            trees.files(tree := trees.with_patch(fixed, hunk.patch, "--reverse")) as files,
        ):
            # If the fix itself is beyond our parser, that says nothing against a variant of it.
            parsed = prepared.recipe.parses(path, prepared.project.after.get(path, b""))
            if not parsed or prepared.recipe.parses(path, files.get(path, b"")):
                yield f"without hunk {hunk.number} of {path}", trees.changes(base, tree)


def _hunks(path: str, diff: bytes) -> list[_Hunk]:
    header, *texts = re.split(rb"(?m)^(?=@@ -)", diff)
    return [_Hunk(path, number, text, header + text) for number, text in enumerate(texts, 1)]
