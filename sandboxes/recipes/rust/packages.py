"""Finds a tree's packages, the source files of each, and the files whose tests concern a change."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from sandboxes.recipes.cargo import workspaces
from sandboxes.recipes.cargo.workspaces import Manifest, Workspace
from sandboxes.recipes.project_files import dict_at, read_text, tests_using_fixture
from sandboxes.recipes.protocol import FileKind
from sandboxes.recipes.rust import layout
from sandboxes.recipes.rust.runtime import modules
from sandboxes.recipes.rust.runtime.modules import Module

# A repository with more workspaces than this is a collection of samples.
_MAX_WORKSPACES = 8
_USUAL_ROOTS = re.compile(r"src/(?:lib|main|bin/[^/]+(?:/main)?)\.rs|(?P<test>tests/[^/]+(?:/main)?\.rs)")
_TEST_ATTRIBUTE = re.compile(r"#\[[\w:]{0,80}(?:test|quickcheck)\w{0,80}[\](]")
_MACRO_CALL = re.compile(r"(?m)^(?!macro_rules|automod)[\w:]+!")


@dataclass(frozen=True)
class Crate:
    """One of a package's targets that can have tests: its library, a program or an integration test."""

    root: str
    is_test: bool
    # Its table in the manifest, if it has one.
    settings: Manifest
    modules: list[Module]


class Package:
    """A package in one tree."""

    def __init__(self, files: Mapping[str, bytes], workspace: Workspace, folder: str) -> None:
        self._files = files
        self.workspace = workspace
        self.folder = folder
        self.manifest = workspace.manifests[folder]
        self.name = workspaces.package_name(self.manifest)

    @cached_property
    def crates(self) -> list[Crate]:
        """The targets that its manifest names, and those that Cargo finds by their paths."""
        prefix = f"{self.folder}/" if self.folder else ""
        roots: dict[str, tuple[bool, Manifest]] = {}
        for path in self._files:
            if path.startswith(prefix) and (match := _USUAL_ROOTS.fullmatch(path, len(prefix))):
                roots[path] = bool(match["test"]), {}
        for kind in ("lib", "bin", "test"):
            for table in map(dict_at, workspaces.list_at(self.manifest, kind) or [self.manifest.get(kind)]):
                usual = [f"tests/{table.get('name')}{ending}" for ending in (".rs", "/main.rs") if kind == "test"]
                for path in [str(table["path"])] if "path" in table else usual:
                    roots[posixpath.normpath(prefix + path)] = kind == "test", table
        return [
            Crate(
                root, is_test, settings, modules.find_modules(root, self._files, self._files.__getitem__, self.folder)
            )
            for root, (is_test, settings) in sorted(roots.items())
            if root in self._files
        ]

    @cached_property
    def code_files(self) -> set[str]:
        """The files of its library and programs, except those that are compiled only for tests."""
        crates = (crate for crate in self.crates if not crate.is_test)
        return {module.file for crate in crates for module in crate.modules if not module.is_test}

    @cached_property
    def test_only_files(self) -> set[str]:
        """The files of its integration tests, and of its modules under `#[cfg(test)]`."""
        return {module.file for crate in self.crates for module in crate.modules} - self.code_files

    @cached_property
    def runnable_files(self) -> list[str]:
        """The files that appear to define tests."""
        custom = {crate.root for crate in self.crates if crate.is_test and crate.settings.get("harness") is False}
        files = {module.file for crate in self.crates if crate.root not in custom for module in crate.modules}
        return sorted(custom.union(filter(self._defines_tests, files)))

    def tests_for(self, path: str) -> list[str]:
        """Returns the runnable files to run for a file: itself, or else those that use it."""
        if path in self.runnable_files:
            return [path]
        crates = [crate for crate in self.crates if any(module.file == path for module in crate.modules)]
        if crates:
            neighbours = {module.file for crate in crates for module in crate.modules}
            own = next(module.path for module in crates[0].modules if module.file == path)
            below = {module.file for module in crates[0].modules if module.path[: len(own)] == own}
            is_custom = crates[0].settings.get("harness") is False
            wanted = below if below.intersection(self.runnable_files) and not is_custom else neighbours
            return [file for file in self.runnable_files if file in wanted]
        # insta names the test's file at the top of each snapshot.
        if path.endswith(".snap") and (source := re.search(r"(?m)^source: (.*\S)", read_text(self._files, path))):
            file = posixpath.normpath(posixpath.join(self.workspace.folder, source[1]))
            if file in self.runnable_files:
                return [file]
        inner_path = PurePosixPath(path.removeprefix(f"{self.folder}/"))
        return tests_using_fixture(self._files, self.runnable_files, inner_path)

    def _defines_tests(self, path: str) -> bool:
        source = read_text(self._files, path)
        return bool(_TEST_ATTRIBUTE.search(source) or (path in self.test_only_files and _MACRO_CALL.search(source)))


def find_workspaces(files: Mapping[str, bytes]) -> list[Workspace]:
    """Returns a tree's workspaces, the outermost first, except those among its tests, examples and fuzz targets."""
    found: list[Workspace] = []
    for folder in workspaces.manifest_folders(files):
        is_sample = layout.is_auxiliary(folder) or layout.classify(f"{folder}/") == FileKind.TEST
        is_known = any(folder in workspace.members for workspace in found)
        if not is_sample and not is_known and len(found) < _MAX_WORKSPACES:
            workspace = workspaces.read_workspace(files, folder)
            found += [workspace] if workspace.members else []
    return found


def find_packages(files: Mapping[str, bytes]) -> dict[str, Package]:
    """Returns the members of a tree's workspaces, by folder."""
    found = find_workspaces(files)
    return {folder: Package(files, workspace, folder) for workspace in found for folder in workspace.members}


def owners(packages: Mapping[str, Package], paths: Iterable[str]) -> list[Package]:
    """Returns the packages that these files belong to."""
    folders = {package.folder for path in paths for package in _owners_of(packages, path)}
    return [packages[folder] for folder in sorted(folders)]


def tests_for(files: Mapping[str, bytes], paths: Sequence[str]) -> list[str]:
    """Returns the runnable test files that are among `paths`, or that use a file among them."""
    packages = find_packages(files)
    return sorted({test for path in paths for owner in _owners_of(packages, path) for test in owner.tests_for(path)})


def _owners_of(packages: Mapping[str, Package], path: str) -> Iterator[Package]:
    """Yields the package whose folder holds a file. A test file that lies in none belongs to those that use it."""
    folder = next((folder for folder in workspaces.folders_upwards(path) if folder in packages), None)
    if folder is not None:
        yield packages[folder]
    elif layout.classify(path) == FileKind.TEST:
        yield from (package for package in packages.values() if package.tests_for(path))
