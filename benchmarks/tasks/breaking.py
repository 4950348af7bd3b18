"""Fixes that are broken on purpose, to see whether the tests notice."""

import re
from collections.abc import Iterator
from contextlib import suppress

from benchmarks.tasks.preparing import Prepared
from fullbench.git import Change
from sandboxes.trees import DoesNotApply


def broken_fixes(prepared: Prepared) -> Iterator[tuple[str, list[Change]]]:
    """The reference with one code file reverted, or one hunk when there is one file. Largest first."""
    trees, base, reference = prepared.bench.trees, prepared.bench.base, prepared.blueprint.reference
    fixed = trees.with_changes(base, reference)
    diffs = {path: trees.diff(base, fixed, path) for path in prepared.code_files}
    if len(diffs) > 1:
        for path in sorted(diffs, key=lambda path: -len(diffs[path])):
            yield f"without the change to {path}", [change for change in reference if change.path != path]
        return
    for path, diff in diffs.items():
        header, *hunks = re.split(rb"(?m)^(?=@@ -)", diff)
        parsed = prepared.recipe.parses(path, prepared.project.after.get(path, b""))
        for hunk in sorted(hunks, key=len, reverse=True) if len(hunks) > 1 else ():
            with (
                suppress(DoesNotApply),
                trees.files(tree := trees.with_patch(fixed, header + hunk, "--reverse")) as files,
            ):
                # If the fix itself is beyond our parser, that says nothing against a variant of it.
                if not parsed or prepared.recipe.parses(path, files.get(path, b"")):
                    yield f"without hunk {hunks.index(hunk) + 1} of {path}", trees.changes(base, tree)
