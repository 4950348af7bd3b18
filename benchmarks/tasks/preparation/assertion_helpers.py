"""Finds what the tests' verdict rests on outside the test files: assertion helpers and expected values.

A patch that could edit these could pass without doing the work. But a right fix may lie in code that upstream's fix
left alone, so only code that judges a result counts as a helper, and code that produces one does not. `usage_graph`
makes that judgement, and this module turns it into what a harness protects.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath

from benchmarks.tasks.preparation.usage_graph import ASSERTING_NAME, UsageGraph, find_definitions, import_lines
from sandboxes.harness import literal_patterns
from sandboxes.recipes.project_files import find_test_data, read_text
from sandboxes.recipes.protocol import FileKind, Project
from sandboxes.tampering import screening

# In a tree with more source files than this, such as a kernel's, only those that the commit's tests import are read.
MAX_FILES = 3000

# The suffixes under which a new file could be imported in place of a module. The empty one is a package's folder.
_SHADOW_SUFFIXES = ("", ".py", ".js", ".cjs", ".mjs", ".ts", ".jsx", ".tsx", ".json", ".node", ".so", ".abi3.so")


@dataclass(frozen=True)
class Helpers:
    """A task's test helpers: the files to protect whole, and the names of the helper definitions in each file."""

    # The patterns of the files that are protected whole.
    protected: tuple[str, ...]
    # The helpers' names, by the file that defines them.
    names: dict[str, tuple[str, ...]]


def find_helpers(
    project: Project, changed: Collection[str], classify: Callable[[str], FileKind], is_protected: Callable[[str], bool]
) -> Helpers:
    """Returns the test helpers that a commit's tests rely on and that its fix does not change.

    The result has the helpers' names by file, and patterns for the files to protect whole: helper files, new files that
    could be imported in their place, and data files that the tests name. `changed` holds every path that the commit
    changes.
    """
    paths = [path for path in project.before if screening.is_source(path) and path in project.after]
    commit_tests = "\n".join(read_text(project.after, path) for path in project.tests)
    is_large = len(paths) > MAX_FILES
    if is_large:
        paths = _imported_by(commit_tests, paths, project.tests) + [path for path in paths if path in changed]
    tests = {path: read_text(project.after, path) for path in (*paths, *project.tests) if is_protected(path)}
    code = {path: read_text(project.before, path) for path in paths if not is_protected(path)}
    fix_paths = [path for path in changed if screening.is_source(path) and not is_protected(path)]
    graph = UsageGraph(project, code, fix_paths, commit_tests, "\n".join(tests.values()))

    helper_files = [path for path in code if path not in changed and graph.only_serves_tests(path)]
    names: dict[str, set[str]] = defaultdict(set)
    for helper in graph.helpers:
        names[helper.path].add(helper.name)
    # Code under test may no more replace a helper in a protected file than it may edit one.
    for path, source in (tests | {path: code[path] for path in helper_files}).items():
        for definition in find_definitions(path, source):
            if ASSERTING_NAME.match(definition.name):
                names[path].add(definition.name)

    protected = [*helper_files, *(shadow for path in helper_files for shadow in _shadows(path, project.after))]
    if not is_large:
        test_words = set(re.findall(r"[\w.-]+", commit_tests))
        mentioned = [path for path in project.before if PurePosixPath(path).name in test_words]
        candidates = [path for path in mentioned if path not in changed and path not in code]
        protected += [path for path in find_test_data(project, candidates, classify) if not is_protected(path)]
    return Helpers(literal_patterns(protected), {path: tuple(sorted(names[path])) for path in sorted(names)})


def _imported_by(test_code: str, paths: Iterable[str], test_files: Iterable[str]) -> list[str]:
    """Returns the `paths` that `test_code` imports, by full module path or by a name relative to a test file."""
    imports = re.findall(r"[\w./-]+", import_lines(test_code))
    stems = {re.sub(r"\.(h|c|[cm]?[jt]s)$", "", name).replace(".", "/").strip("/") for name in imports}
    folders = {folder for path in test_files for folder in PurePosixPath(path).parents[:2]}
    modules = {path: _module_path(path) for path in paths}
    nearby = {str(folder / stem) for folder in folders for stem in stems}
    # A test in Go imports nothing of its own package.
    nearby |= {modules[path] for path in modules if path.endswith(".go") and PurePosixPath(path).parent in folders}
    suffixes = tuple(f"/{stem}" for stem in stems if "/" in stem)
    return [path for path, module in modules.items() if module in nearby or f"/{module}".endswith(suffixes)]


def _shadows(path: str, existing: Collection[str]) -> Iterator[str]:
    """Yields the paths at which a patch could add a file that imports would load in place of the given file."""
    if not path.endswith((".py", ".js", ".cjs", ".mjs", ".ts")):
        return
    module = _module_path(path)
    for suffix in _SHADOW_SUFFIXES:
        is_existing_folder = not suffix and any(other.startswith(f"{module}/") for other in existing)
        if f"{module}{suffix}" not in existing and not is_existing_folder:
            yield f"{module}{suffix}"


def _module_path(path: str) -> str:
    """Returns a file's path as an import names it: without its suffix, or as its folder if it is a package's root."""
    return re.sub(r"(/(__init__|index))?\.\w+$", "", path)
