"""Finds where a project commits source files although `.gitignore` matches them.

An agent's new file in such a place must be part of its patch, and `git add` would miss it.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from benchmarks.tasks.preparation import assertion_helpers
from fullbench.host.git import DELETED, Change
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import FileKind, Project, Recipe


def find_globs(project: Project, recipe: Recipe, fix: Sequence[Change]) -> tuple[str, ...]:
    """Returns globs for the files that an agent's patch must include although `.gitignore` matches them.

    Each file of the fix or of the project's code that git ignores gives a glob. The glob matches files with the same
    suffix in the same folder, or anywhere under the ignored folder that holds the file.
    """
    paths = {change.path for change in fix if change.mode != DELETED}
    if len(project.before) <= assertion_helpers.MAX_FILES:
        paths |= {path for path in project.before if recipe.classify(path) == FileKind.CODE}
    globs = set()
    # An agent's tree has the rules from before the fix, unless it changes them as the fix does.
    for rules in (_IgnoreRules(project.before), _IgnoreRules(project.after)):
        for path in map(PurePosixPath, paths):
            name = f"*{_escape_glob(path.suffix)}" if path.suffix else _escape_glob(path.name)
            outermost_first = reversed(path.parents[:-1])
            ignored_folder = next((folder for folder in outermost_first if rules.ignores(folder, is_folder=True)), None)
            if ignored_folder:
                globs.add(f"{_escape_glob(str(ignored_folder))}/**/{name}")
            elif rules.ignores(path):
                globs.add(str(PurePosixPath(_escape_glob(str(path.parent)), name)))
    return tuple(sorted(globs))


class _IgnoreRules:
    """The `.gitignore` files of one tree."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self._files = files
        self._by_folder: dict[PurePosixPath, GitIgnoreSpec] = {}

    def ignores(self, path: PurePosixPath, is_folder: bool = False) -> bool:
        """Tells whether git would ignore a path. The nearest `.gitignore` that has a matching pattern decides."""
        suffix = "/" if is_folder else ""
        for folder in path.parents:
            is_ignored = self._rules_in(folder).check_file(f"{path.relative_to(folder)}{suffix}").include
            if is_ignored is not None:
                return is_ignored
        return False

    def _rules_in(self, folder: PurePosixPath) -> GitIgnoreSpec:
        if folder not in self._by_folder:
            lines = read_text(self._files, str(folder / ".gitignore")).splitlines()
            self._by_folder[folder] = GitIgnoreSpec.from_lines(filter(_is_valid_pattern, lines))
        return self._by_folder[folder]


def _is_valid_pattern(line: str) -> bool:
    """Returns whether the pathspec library can parse a .gitignore line. It raises on bad lines, which git skips."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _escape_glob(text: str) -> str:
    return re.sub(r"[\\*?\[]", r"\\\g<0>", text)
