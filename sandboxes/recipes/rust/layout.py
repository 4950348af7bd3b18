"""Tells a Rust project's tests from its code, by their paths."""

import re

from sandboxes.recipes.protocol import FileKind

_TEST_FOLDERS = ("tests", "testsuite", "testdata", "test_data", "test-data", "fixtures", "snapshots", "test_snapshots")
_TEST_FILES = ("tests.rs", "*_tests.rs", "*.snap")
TEST_PATTERNS = (*(f"{folder}/" for folder in (*_TEST_FOLDERS, "proptest-regressions")), *_TEST_FILES)
# Cargo builds what is in these folders, but no test of the project's does. Inside `src` they are ordinary modules.
_OTHER_FOLDERS = {"examples", "example", "benches", "bench", "benchmarks", "fuzz", "docs", "doc", "vendor", "target"}
_TEST_PATH = re.compile(rf"(?:^|/)(?:{'|'.join(_TEST_FOLDERS)}|proptest-regressions)/|(?:^|[/_])tests\.rs$|\.snap$")


def classify(path: str) -> FileKind:
    """Returns the kind of a file. A file of code may hold tests as well."""
    if _TEST_PATH.search(path):
        return FileKind.TEST
    return FileKind.CODE if path.endswith(".rs") and not is_auxiliary(path) else FileKind.OTHER


def is_auxiliary(path: str) -> bool:
    """Tells whether a file or folder is part of the examples, benchmarks, fuzz targets, docs or vendored crates."""
    return not _OTHER_FOLDERS.isdisjoint(f"/{path}".partition("/src/")[0].split("/"))
