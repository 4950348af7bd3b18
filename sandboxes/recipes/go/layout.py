"""Tells a Go project's tests from its code, and says which test files bear on a path."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from sandboxes.harness import literal_patterns, path_matcher
from sandboxes.recipes.go.runtime import source_text
from sandboxes.recipes.project_files import read_text, tests_using_fixture
from sandboxes.recipes.protocol import FileKind

TEST_PATTERNS = (
    *("*_test.go", "*.golden", "/test/", "/tests/", "/fixtures/"),
    *("testdata/", "test_data/", "test-data/", "_testdata/", "test-fixtures/", "__snapshots__/", ".snapshots/"),
)
_VENDORED = ("vendor/", "node_modules/")
# The go command passes over these folders, and over files whose names start in the same ways.
UNSEEN_BY_GO = (*_VENDORED, "testdata/", "_*", ".*")
SAMPLE_FOLDERS = ("example/", "examples/")
# Templates are embedded in the program, and the others are compiled into it.
_CODE_SUFFIXES = (".go", ".s", ".c", ".h", ".cc", ".cpp", ".tmpl", ".gotmpl", ".tpl")
# A test of a testify, gocheck or Ginkgo suite is run by a function that may be in any file of its package.
_SUITE_MEMBER = re.compile(r"(?m)^func \([^()]*\) Test|^var _ = (?:\w+\.)?Describe")


def classify(path: str) -> FileKind:
    """Returns the kind of a file, judged by its path alone."""
    if path_matcher(_VENDORED)(path):
        return FileKind.OTHER
    if path_matcher(TEST_PATTERNS)(path):
        return FileKind.TEST
    if path.endswith(_CODE_SUFFIXES) and not path_matcher((*UNSEEN_BY_GO, *SAMPLE_FOLDERS))(path):
        return FileKind.CODE
    return FileKind.OTHER


def is_runnable_test(path: str) -> bool:
    """Tells whether a path is that of a test file which `go test` would see."""
    return path.endswith("_test.go") and not path_matcher(UNSEEN_BY_GO)(path)


def tests_for(files: Mapping[str, bytes], paths: Sequence[str]) -> list[str]:
    """Returns the test files among `paths`, and those that test or read any other of them.

    Code, a helper or a part of a suite stands for every test file of its package. Test data stands for the test files
    that mention it, in the nearest package above it.
    """
    by_folder: dict[PurePosixPath, list[str]] = {}
    for path in filter(is_runnable_test, files):
        by_folder.setdefault(PurePosixPath(path).parent, []).append(path)
    all_tests = [test for tests in by_folder.values() for test in tests]
    chosen: set[str] = set()
    for path in paths:
        file = PurePosixPath(path)
        source = read_text(files, path) if is_runnable_test(path) else ""
        if source_text.find_tests(source) and not _SUITE_MEMBER.search(source):
            chosen.add(path)
        elif is_runnable_test(path) or classify(path) == FileKind.CODE:
            chosen.update(by_folder.get(file.parent, ()))
        elif classify(path) == FileKind.TEST:
            nearest = next((by_folder[folder] for folder in file.parents if folder in by_folder), [])
            users = tests_using_fixture(files, nearest, file)
            chosen.update(users or nearest or tests_using_fixture(files, all_tests, file))
    # A file with only helpers or benchmarks has no result to give.
    return sorted(path for path in chosen if source_text.find_tests(read_text(files, path)))


def program_patterns(files: Mapping[str, bytes], module_paths: Mapping[str, str]) -> Iterator[str]:
    """Yields patterns for the programs that `go build` leaves in a tree, in a command's folder or in its module's.

    `module_paths` has each module's path, by its folder.
    """
    names = set()
    for path in files:
        if path.endswith(".go") and classify(path) == FileKind.CODE and b"package main" in files[path]:
            folder = PurePosixPath(path).parent
            name = re.sub(r"/v\d+$", "", module_paths.get(str(folder), str(folder))).rpartition("/")[2]
            places = [folder, *(parent for parent in folder.parents if str(parent) in module_paths)]
            names |= {str(place / name) for place in places if name.strip(".")}
    for pattern in literal_patterns(sorted(names)):
        # A new package may have a program's name.
        yield from (pattern, f"!{pattern}/")
