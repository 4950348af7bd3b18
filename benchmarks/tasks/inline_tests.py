"""Takes a commit's changes to tests out of its code files, for a language that keeps tests beside the code."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from fullbench.host.git import DELETED, Change
from sandboxes.recipes.protocol import FileKind, Project, Recipe
from sandboxes.workbench.git_trees import TreeStore

# `separate_tests` shows the tests of a code file as if they were a file in this folder.
SEPARATED_FOLDER = "tests/inline-tests/"


def remove_test_changes(changes: Iterable[Change], recipe: Recipe, project: Project, trees: TreeStore) -> list[Change]:
    """Returns a commit's changes, with the tests inside each code file left as they were before the commit.

    A code file in which only tests change is left out. New contents are added to `trees`.
    """
    kept = []
    for change in changes:
        is_code = change.mode != DELETED and recipe.classify(change.path) == FileKind.CODE
        if not (recipe.has_inline_tests and is_code and change.path in project.after):
            kept.append(change)
            continue
        before = project.before.get(change.path, b"")
        after = project.after[change.path]
        content = recipe.without_test_changes(change.path, before, after)
        if content == after:
            kept.append(change)
        elif content != before:
            kept.append(change.model_copy(update={"blob": trees.add_file(change.path, content).blob}))
    return kept


def separate_tests(project: Project, recipe: Recipe) -> Project:
    """Returns a view of a project in which no file holds both code and tests, for analyses that go by whole files.

    Each code file has only its code. The tests inside the commit's own files are test files in SEPARATED_FOLDER.
    """
    if not recipe.has_inline_tests:
        return project
    mixed = [path for path in project.tests if recipe.classify(path) == FileKind.CODE]
    return replace(
        project,
        before=_SeparatedFiles(project.before, recipe, mixed),
        after=_SeparatedFiles(project.after, recipe, mixed),
        tests=[SEPARATED_FOLDER + path if path in mixed else path for path in project.tests],
    )


class _SeparatedFiles(Mapping[str, bytes]):
    """One tree's files, as `separate_tests` shows them. A file is split when it is read."""

    def __init__(self, files: Mapping[str, bytes], recipe: Recipe, mixed: Iterable[str]) -> None:
        self._files = files
        self._recipe = recipe
        # The code file behind each of the added test files.
        self._origins = {SEPARATED_FOLDER + path: path for path in mixed if path in files}

    def __getitem__(self, path: str) -> bytes:
        if origin := self._origins.get(path):
            return _lines_beyond(self._files[origin], self[origin])
        if self._recipe.classify(path) == FileKind.CODE:
            return self._recipe.without_test_changes(path, b"", self._files[path])
        return self._files[path]

    def __contains__(self, path: object) -> bool:
        return path in self._origins or path in self._files

    def __iter__(self) -> Iterator[str]:
        return iter([*self._files, *self._origins])

    def __len__(self) -> int:
        return len(self._files) + len(self._origins)


def _lines_beyond(whole: bytes, part: bytes) -> bytes:
    """Returns, in order, the lines of a file that are left when those of a part of it are taken out."""
    unmatched = Counter(part.split(b"\n"))
    lines = []
    for line in whole.split(b"\n"):
        if unmatched[line]:
            unmatched[line] -= 1
        else:
            lines.append(line)
    return b"\n".join(lines)
