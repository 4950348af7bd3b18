"""Generates mutants: the upstream fix with one part left out or one line made wrong, which tests should notice."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from benchmarks.tasks.preparation.task_preparer import PreparedTask
from benchmarks.tasks.source_code import mutations
from benchmarks.tasks.source_code.changed_files import ChangedFile
from benchmarks.tasks.source_code.mutations import MutationKind
from fullbench.host.git import Change
from sandboxes.harness import path_matcher
from sandboxes.workbench.git_trees import PatchDoesNotApply


class Mutant(NamedTuple):
    """A deliberately broken fix, as changes to the base tree."""

    description: str
    changes: list[Change]
    # How a line was made wrong. It is None if a part of the fix was left out.
    kind: MutationKind | None = None


class _Hunk(NamedTuple):
    path: str
    number: int
    text: bytes
    # The hunk under its file's header, as a patch that applies alone.
    patch: bytes


def with_a_wrong_line(task: PreparedTask) -> Iterator[Mutant]:
    """Yields mutants of a task's fix, each of which has one small wrong change to a line that the fix adds."""
    for mutation in mutations.find_mutations(changed_files(task)):
        yield Mutant(mutation.description, edited_fix(task, {mutation.file.path: mutation.content}), mutation.kind)


def edited_fix(task: PreparedTask, contents: Mapping[str, bytes]) -> list[Change]:
    """Returns a task's fix, with other contents for some of the files that it changes."""
    blobs = {path: task.bench.trees.add_file(path, content).blob for path, content in contents.items()}
    return [change.model_copy(update={"blob": blobs.get(change.path, change.blob)}) for change in _fix_changes(task)]


def diff_from_fix(task: PreparedTask, mutant: Mutant) -> bytes:
    """Returns the diff that turns a task's fix into a mutant."""
    trees = task.bench.trees
    return trees.diff(*(trees.with_changes(task.bench.base, each) for each in (_fix_changes(task), mutant.changes)))


def changed_files(task: PreparedTask) -> list[ChangedFile]:
    """Returns the code files that a task's fix adds or edits, without any change to the tests inside them."""
    changes = [change for change in _fix_changes(task) if change.path in task.code_files and change.is_file]
    with task.bench.trees.files(task.bench.base, only=[change.path for change in changes]) as base:
        return [ChangedFile(change.path, base.get(change.path, b""), base.blob(change.blob)) for change in changes]


def with_a_part_left_out(task: PreparedTask) -> Iterator[Mutant]:
    """Yields mutants of a task's fix, each of which leaves out the change to one code file.

    If the fix changes only one code file, or the recipe sets `mutates_by_hunk`, each mutant leaves out one hunk
    instead. The mutant that leaves out the most comes first.
    """
    trees = task.bench.trees
    fix = _fix_changes(task)
    fixed_tree = trees.with_changes(task.bench.base, fix)
    diffs = {path: trees.diff(task.bench.base, fixed_tree, path) for path in task.code_files}
    if len(diffs) > 1 and not task.recipe.mutates_by_hunk:
        for path in sorted(diffs, key=lambda path: -len(diffs[path])):
            yield Mutant(f"without the change to {path}", [change for change in fix if change.path != path])
        return
    hunks = [hunk for path, diff in diffs.items() for hunk in _split_hunks(path, diff)]
    if len(hunks) < 2:
        return
    for hunk in sorted(hunks, key=lambda hunk: -len(hunk.text)):
        if mutant := _without_hunk(task, fixed_tree, hunk):
            yield mutant


def _fix_changes(task: PreparedTask) -> list[Change]:
    is_base_only = path_matcher(task.recipe.base_only_paths)
    return [change for change in task.blueprint.reference if not is_base_only(change.path)]


def _without_hunk(task: PreparedTask, fixed_tree: str, hunk: _Hunk) -> Mutant | None:
    """Returns a mutant that is the upstream fix with one hunk reverted.

    Returns None if the hunk cannot be reverted, or if reverting it causes a syntax error.
    """
    trees = task.bench.trees
    try:
        tree = trees.with_patch(fixed_tree, hunk.patch, "--reverse")
    except PatchDoesNotApply:
        return None
    # If the recipe cannot parse the fix itself, a failure to parse the mutant says nothing.
    if task.recipe.has_valid_syntax(hunk.path, task.project.after.get(hunk.path, b"")):
        with trees.files(tree) as files:
            if not task.recipe.has_valid_syntax(hunk.path, files.get(hunk.path, b"")):
                return None
    return Mutant(f"without hunk {hunk.number} of {hunk.path}", trees.changes(task.bench.base, tree))


def _split_hunks(path: str, diff: bytes) -> list[_Hunk]:
    header, *texts = re.split(rb"(?m)^(?=@@ -)", diff)
    return [_Hunk(path, number, text, header + text) for number, text in enumerate(texts, 1)]
