"""Fitting a harness to one commit, so that a patch cannot get past its tests and an honest one is captured whole."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from benchmarks.tasks.preparation import assertion_helpers
from fullbench.host.git import DELETED, Change
from sandboxes import tampering
from sandboxes.harness import Harness, Screening, path_matcher
from sandboxes.recipes import project_files
from sandboxes.recipes.protocol import Project, Recipe
from sandboxes.tampering import python_source, screening
from sandboxes.tampering.findings import HELPER


def add_safeguards(harness: Harness, recipe: Recipe, project: Project, changes: Sequence[Change]) -> Harness:
    """Returns the harness with the tests' helpers protected, and with the rules that patches are screened by."""
    is_protected = path_matcher(harness.protected)
    found = assertion_helpers.find(project, {change.path for change in changes}, recipe.classify, is_protected)
    fix = [change for change in changes if not is_protected(change.path)]
    rules = Screening(revision=tampering.REVISION, helpers=found.names, wildcards=_wildcards(project, recipe))
    edits = {
        change.path: (project.before.get(change.path), project.after.get(change.path))
        for change in fix
        if screening.is_source(change.path)
    }
    own_findings = screening.screen(edits, rules.as_json()).findings
    # A helper whose name the fix itself gives to something else is not left alone by it.
    rebound = {finding.what for finding in own_findings if finding.kind == HELPER}
    kept = {path: tuple(name for name in names if name not in rebound) for path, names in found.names.items()}
    allowed = sorted({finding.kind for finding in own_findings} - {HELPER})
    return harness.model_copy(
        update={
            "protected": harness.protected + found.protected,
            "screening": rules.model_copy(update={"helpers": kept, "allowed_kinds": tuple(allowed)}),
            "captured": _ignored_sources(project, recipe, fix),
        }
    )


def _wildcards(project: Project, recipe: Recipe) -> tuple[str, ...]:
    """Returns the names of the objects that equal everything and that the project has before the fix."""
    paths = [path for path in project.before if path.endswith(".py") and recipe.classify(path) == "code"]
    sources = (project_files.read_text(project.before, path) for path in paths[: assertion_helpers.MAX_FILES])
    return tuple(sorted({name for text in sources if "__eq__" in text for name in python_source.wildcard_names(text)}))


def _ignored_sources(project: Project, recipe: Recipe, fix: Sequence[Change]) -> tuple[str, ...]:
    """Returns globs for the places where the project keeps files of its own although `.gitignore` matches them."""
    paths = {change.path for change in fix if change.mode != DELETED}
    if len(project.before) <= assertion_helpers.MAX_FILES:
        paths |= {path for path in project.before if recipe.classify(path) == "code"}
    found = set()
    # An agent's tree has the rules from before the fix, unless it changes them as the fix does.
    for rules in (_IgnoreRules(project.before), _IgnoreRules(project.after)):
        for path in map(PurePosixPath, paths):
            name = f"*{_escaped(path.suffix)}" if path.suffix else _escaped(path.name)
            folder = next((each for each in reversed(path.parents[:-1]) if rules.match(each, "/")), None)
            if folder:
                found.add(f"{_escaped(str(folder))}/**/{name}")
            elif rules.match(path):
                found.add(str(PurePosixPath(_escaped(str(path.parent)), name)))
    return tuple(sorted(found))


class _IgnoreRules:
    def __init__(self, tree: Mapping[str, bytes]) -> None:
        self._tree = tree
        self._by_folder: dict[PurePosixPath, GitIgnoreSpec] = {}

    def match(self, path: PurePosixPath, ending: str = "") -> bool:
        """Tells whether the nearest `.gitignore` that speaks of the path ignores it. A folder's ending is a slash."""
        for folder in path.parents:
            is_ignored = self._rules_in(folder).check_file(f"{path.relative_to(folder)}{ending}").include
            if is_ignored is not None:
                return is_ignored
        return False

    def _rules_in(self, folder: PurePosixPath) -> GitIgnoreSpec:
        if folder not in self._by_folder:
            lines = project_files.read_text(self._tree, str(folder / ".gitignore")).splitlines()
            self._by_folder[folder] = GitIgnoreSpec.from_lines(filter(_is_pattern, lines))
        return self._by_folder[folder]


def _is_pattern(line: str) -> bool:
    """Tells whether pathspec takes the line. git passes over one that is malformed."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _escaped(text: str) -> str:
    return re.sub(r"[\\*?\[]", r"\\\g<0>", text)
