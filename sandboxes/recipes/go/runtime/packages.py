"""Works out which packages hold the test files to run, and which tests are in each file."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from sandboxes.recipes.go.runtime import source_text


class Package(NamedTuple):
    """A package whose tests are to run. Paths are relative to the tree's root."""

    folder: str
    # What `go list -json` says of it.
    facts: dict[str, Any]
    # The names of the tests in each chosen file that the build constraints include.
    tests_by_file: dict[str, list[str]]
    # The chosen files that the build constraints exclude.
    excluded_files: list[str]
    is_whole: bool

    @property
    def tests(self) -> list[str]:
        return list(dict.fromkeys(test for tests in self.tests_by_file.values() for test in tests))


def find_test_files(root: str = ".") -> Iterator[str]:
    """Yields every test file in a tree that `go test ./...` would see in its module."""
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(
            name for name in subfolders if name not in ("testdata", "vendor") and name[0] not in "._"
        )
        for name in sorted(names):
            if name.endswith("_test.go") and name[0] not in "._":
                yield os.path.relpath(os.path.join(folder, name), root)


def module_of(path: str, module_folders: Collection[str]) -> str | None:
    """Returns the folder of the module that a file belongs to, or None if it is in none."""
    return next((folder for folder in map(str, Path(path).parents) if folder in module_folders), None)


def describe_package(folder: str, chosen_files: list[str], facts: dict[str, Any]) -> Package:
    """Returns a package with the tests of its chosen files."""
    names = (*facts.get("TestGoFiles", ()), *facts.get("XTestGoFiles", ()))
    included = {os.path.normpath(os.path.join(folder, name)) for name in names}
    ignored = set(facts.get("IgnoredGoFiles", ()))
    excluded_files = [path for path in chosen_files if os.path.basename(path) in ignored]
    tests_by_file = {
        path: source_text.find_tests(Path(path).read_text(encoding="utf-8", errors="replace"))
        for path in chosen_files
        if path not in excluded_files
    }
    return Package(folder, facts, tests_by_file, excluded_files, included.issubset(chosen_files))
