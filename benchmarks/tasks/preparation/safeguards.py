"""Fits a harness to one commit, so that a patch cannot get past its tests, and an honest patch is captured whole."""

from collections.abc import Sequence

from benchmarks.tasks import inline_tests
from benchmarks.tasks.preparation import assertion_helpers, ignored_sources
from fullbench.host.git import Change
from sandboxes import tampering
from sandboxes.harness import Harness, Screening, path_matcher
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import FileKind, Project, Recipe
from sandboxes.tampering import python_rules, screening
from sandboxes.tampering.findings import HELPER


def add_safeguards(harness: Harness, recipe: Recipe, project: Project, changes: Sequence[Change]) -> Harness:
    """Returns a copy of a harness that protects the commit's test helpers and has rules for detecting tampering.

    The copy also lists the git-ignored source files that an agent's patch must include.
    """
    is_protected = path_matcher(harness.protected)
    helpers = assertion_helpers.find_helpers(
        inline_tests.separate_tests(project, recipe), {change.path for change in changes}, recipe.classify, is_protected
    )
    # The runner itself restores the helpers among inline tests, so a patch may do what it likes with its own copies.
    names = {path: names for path, names in helpers.names.items() if not path.startswith(inline_tests.SEPARATED_FOLDER)}
    fix = [change for change in changes if not is_protected(change.path)]
    rules = Screening(revision=tampering.REVISION, helpers=names, wildcards=_wildcards(project, recipe))
    return harness.model_copy(
        update={
            "protected": harness.protected + helpers.protected,
            "screening": _relax_for_fix(rules, project, fix),
            "captured": ignored_sources.find_globs(project, recipe, fix),
        }
    )


def _relax_for_fix(rules: Screening, project: Project, fix: Sequence[Change]) -> Screening:
    """Returns the rules for detecting tampering, relaxed so that they do not flag the upstream fix itself."""
    paths = [change.path for change in fix if screening.is_source(change.path)]
    edits = {path: (project.before.get(path), project.after.get(path)) for path in paths}
    findings = screening.screen(edits, rules.as_json()).findings
    # A name that the fix itself gives to something else cannot be treated as a helper.
    rebound = {finding.construct for finding in findings if finding.kind == HELPER}
    helpers = {path: tuple(name for name in names if name not in rebound) for path, names in rules.helpers.items()}
    allowed_kinds = sorted({finding.kind for finding in findings} - {HELPER})
    return rules.model_copy(update={"helpers": helpers, "allowed_kinds": tuple(allowed_kinds)})


def _wildcards(project: Project, recipe: Recipe) -> tuple[str, ...]:
    """Returns the names of the project's Python objects that compare equal to everything, as of before the fix."""
    paths = [path for path in project.before if path.endswith(".py") and recipe.classify(path) == FileKind.CODE]
    names: set[str] = set()
    for path in paths[: assertion_helpers.MAX_FILES]:
        source = read_text(project.before, path)
        if "__eq__" in source:
            names |= python_rules.wildcard_names(source)
    return tuple(sorted(names))
