"""Generates mutants: the upstream fix with one part left out or one line made wrong, which tests should notice."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from benchmarks.tasks.preparation.task_preparer import PreparedTask
from benchmarks.tasks.source_code import mutations
from benchmarks.tasks.source_code.changed_files import ChangedFile
from benchmarks.tasks.source_code.mutations import MutationKind
from fullbench.host.git import Change
from fullbench.util.text import format_list
from sandboxes.harness import path_matcher
from sandboxes.recipes import syntax_trees
from sandboxes.workbench.git_trees import PatchDoesNotApply


class Mutant(NamedTuple):
    """A deliberately broken fix, as changes to the base tree."""

    description: str
    changes: list[Change]
    # How a line was made wrong. It is None if a part of the fix was left out.
    kind: MutationKind | None = None


class _Part(NamedTuple):
    """A part of a fix: one hunk, or the whole change to a file."""

    name: str
    path: str
    # The file's header in the diff, and the hunk. Both are empty for a whole file.
    header: bytes = b""
    hunk: bytes = b""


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
    parts = _split_fix(task)
    if len(parts) < 2:
        return
    for part in parts:
        if mutant := _without(task, [part], f"without {part.name}"):
            yield mutant


def with_the_other_parts_left_out(task: PreparedTask, graded: Collection[str]) -> Iterator[Mutant]:
    """Yields the fix without all the parts whose own mutants are not among the descriptions in `graded`, if it can.

    Some parts build only together, such as the two hunks that move a definition.
    """
    parts = [part for part in _split_fix(task) if f"without {part.name}" not in graded]
    description = f"without {format_list([part.name for part in parts], 3)} together"
    if parts and (mutant := _without(task, parts, description)):
        yield mutant


def _fix_changes(task: PreparedTask) -> list[Change]:
    is_base_only = path_matcher(task.recipe.base_only_paths)
    return [change for change in task.blueprint.reference if not is_base_only(change.path)]


def _split_fix(task: PreparedTask) -> list[_Part]:
    """Returns the parts of a task's fix, with the largest first."""
    trees = task.bench.trees
    fixed_tree = trees.with_changes(task.bench.base, _fix_changes(task))
    diffs = {path: trees.diff(task.bench.base, fixed_tree, path) for path in task.code_files}
    if len(diffs) > 1 and not task.recipe.mutates_by_hunk:
        return [_Part(f"the change to {path}", path) for path in sorted(diffs, key=lambda path: -len(diffs[path]))]
    parts = []
    for path, diff in diffs.items():
        header, *hunks = re.split(rb"(?m)^(?=@@ -)", diff)
        parts += [_Part(f"hunk {number} of {path}", path, header, hunk) for number, hunk in enumerate(hunks, 1)]
    return sorted(parts, key=lambda part: -len(part.hunk))


def _without(task: PreparedTask, parts: Sequence[_Part], description: str) -> Mutant | None:
    """Returns a mutant that is the upstream fix with these parts reverted.

    Returns None if a hunk cannot be reverted, if that causes a syntax error, or if the parts change only comments.
    """
    trees = task.bench.trees
    fix = _fix_changes(task)
    whole_files = {part.path for part in parts if not part.hunk}
    tree = trees.with_changes(task.bench.base, [change for change in fix if change.path not in whole_files])
    try:
        for part in (part for part in parts if part.hunk):
            tree = trees.with_patch(tree, part.header + part.hunk, "--reverse")
    except PatchDoesNotApply:
        return None
    paths = sorted({part.path for part in parts})
    with trees.files(tree, only=paths) as files:
        fixed_files = {
            change.path: files.blob(change.blob) for change in fix if change.path in paths and change.is_file
        }
        contents = {path: (files.get(path), fixed_files.get(path)) for path in paths}
    if all(_changes_only_comments(path, *pair) for path, pair in contents.items()):
        return None
    for path, (content, fixed) in contents.items():
        # If the recipe cannot parse the fix itself, a failure to parse the mutant says nothing.
        can_parse_fix = task.recipe.has_valid_syntax(path, fixed or b"")
        if path not in whole_files and can_parse_fix and not task.recipe.has_valid_syntax(path, content or b""):
            return None
    return Mutant(description, trees.changes(task.bench.base, tree))


def _changes_only_comments(path: str, first: bytes | None, second: bytes | None) -> bool:
    # Equal contents differ in something else, such as the executable bit.
    if first is None or second is None or first == second:
        return False
    return syntax_trees.differ_only_in_comments(path, first, second)
