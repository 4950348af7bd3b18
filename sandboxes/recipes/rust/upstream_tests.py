"""Decides what is upstream's in grading: the protected paths, and the tests and settings inside editable files."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence

from sandboxes.harness import literal_patterns
from sandboxes.recipes.cargo import workspaces
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import FileKind, Project
from sandboxes.recipes.rust import layout, packages
from sandboxes.recipes.rust.packages import Package
from sandboxes.recipes.rust.runtime import canaries, imports, inline_tests, items
from sandboxes.recipes.rust.runtime.upstream import HIDDEN_FILE, other_spelling

_RUNNER_PATTERNS = (".cargo", "/target", f"/{HIDDEN_FILE}", "*.canary", "insta.yaml", ".insta.yaml")
_TEST_SUPPORT_NAME = re.compile(r"test|assert|mock|fixture")
# Each package in the suite is compiled in every grading.
_MAX_DEPENDENTS = 3


def suite_packages(project: Project) -> list[Package]:
    """Returns the packages whose tests judge a commit: those that it changes, and a few that depend on its code."""
    all_packages = packages.find_packages(project.after)
    changed = packages.owners(all_packages, [*project.tests, *project.code])
    fixed = {package.folder for package in packages.owners(all_packages, project.code)}
    dependents = [
        package
        for package in all_packages.values()
        if package not in changed
        and fixed.intersection(package.workspace.path_dependencies(package.folder))
        and not layout.is_auxiliary(package.folder)
        and package.runnable_files
    ]
    return [*changed, *dependents[:_MAX_DEPENDENTS]]


def protected_patterns(project: Project, suite: Sequence[Package]) -> tuple[str, ...]:
    """Returns the patterns of the test files, and of the files that decide how tests are run."""
    code_files = {path for package in suite for path in package.code_files}
    test_only = {path for package in suite for path in package.test_only_files} - code_files
    unusual = {path for path in test_only if layout.classify(path) != FileKind.TEST}
    # A module that the library itself uses is code, even if it is called `tests` or `snapshots`.
    misnamed = sorted(path for path in code_files if _is_misnamed_code(project, path))
    return (
        *layout.TEST_PATTERNS,
        *(f"!{pattern}" for pattern in literal_patterns(misnamed)),
        *literal_patterns(sorted({*unusual, *map(other_spelling, unusual), *_support_packages(project, suite)})),
        *_RUNNER_PATTERNS,
    )


def write_hidden_file(project: Project) -> bytes:
    """Returns the content of HIDDEN_FILE, from which `runtime.upstream` restores upstream's tests and test settings."""
    suite = suite_packages(project)
    code_files = {path for package in suite for path in package.code_files}
    whole_files = {path for package in suite for path in package.test_only_files} - code_files
    # The commit's changes to the test items in these files are in no other hidden file.
    whole_files = {path for path in whole_files if layout.classify(path) == FileKind.CODE}
    whole_files.update(path for path in code_files if _is_all_tests(project, path))
    manifests = {folder: manifest for package in suite for folder, manifest in package.workspace.manifests.items()}
    dev_dependencies = {
        name for manifest in manifests.values() for name, _ in workspaces.dependencies(manifest, workspaces.DEV_TABLES)
    }
    manifest_paths = [posixpath.join(folder, workspaces.MANIFEST) for folder in manifests if manifests[folder]]
    hidden = {
        "folders": [package.folder for package in suite],
        "inline_tests": {path: inline_tests.find_tests(project.after[path]) for path in code_files - whole_files},
        "whole_files": {path: inline_tests.decode(project.after[path]) for path in whole_files},
        "inherited_imports": [entry for path in sorted(code_files) for entry in _inherited_imports(project, path)],
        "canary_spellings": {path: canaries.spelling_in(project.after[path]) for path in code_files},
        "other_files": sorted(path for path in project.after if path.endswith(".rs") and path not in code_files),
        "manifests": {path: read_text(project.after, path) for path in manifest_paths},
        "dev_dependencies": sorted(dev_dependencies),
    }
    return json.dumps(hidden, sort_keys=True).encode()


def _inherited_imports(project: Project, path: str) -> Iterator[tuple[str, str, str, list[imports.Import]]]:
    """Yields a code file's path with each test module's name, its own file if it has one, and what it inherits."""
    source = project.after[path]
    folder, name = posixpath.split(path)
    folder = folder if name in ("lib.rs", "main.rs", "mod.rs") else path.removesuffix(".rs")
    for item in items.parse(source).items if b"cfg" in source else ():
        if item.kind != "mod" or not item.is_test:
            continue
        candidates = [] if item.body else [f"{folder}/{item.name}.rs", f"{folder}/{item.name}/mod.rs"]
        file = next((candidate for candidate in candidates if candidate in project.after), "")
        tests = source[item.body.start : item.body.end] if item.body else project.after.get(file, b"")
        if inherited := imports.find_inherited(source, tests):
            yield path, item.name, file, inherited


def _is_all_tests(project: Project, path: str) -> bool:
    """Tells whether a file begins with `#![cfg(test)]`, or is new and holds nothing but test items."""
    source = project.after[path]
    if path not in project.before:
        return bool(source) and not inline_tests.without_test_changes(b"", source)
    return b"#![cfg(" in source and items.parse(source).is_test


def _is_misnamed_code(project: Project, path: str) -> bool:
    """Tells whether a file that the library or a program declares outside `#[cfg(test)]` only looks like a test."""
    if layout.classify(path) != FileKind.TEST:
        return False
    scope = items.parse(project.after[path])
    # Some projects declare their tests' modules under a feature, or under no condition at all.
    return not scope.is_test and path not in project.tests and not any(item.is_test for item in scope.items)


def _support_packages(project: Project, suite: Sequence[Package]) -> Iterator[str]:
    """Yields the folders of the workspace's own test libraries, unless the commit changes them."""
    changed = {package.folder for package in suite}
    for package in suite:
        workspace = package.workspace
        runtime_tables = ("dependencies", *workspaces.BUILD_TABLES)
        in_use = {
            folder for member in workspace.members for folder in workspace.path_dependencies(member, runtime_tables)
        }
        for folder in workspace.path_dependencies(package.folder, workspaces.DEV_TABLES) - in_use - changed:
            is_outermost = not any(folder in workspaces.folders_upwards(other) for other in changed)
            name = workspaces.package_name(workspaces.read_manifest(project.after, folder))
            if is_outermost and _TEST_SUPPORT_NAME.search(name):
                yield folder
