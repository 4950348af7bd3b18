"""Which files of a kernel tree are tests or code, and which of them hold KUnit suites."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from sandboxes.harness import path_matcher
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import FileKind
from sandboxes.workbench.kernel import BUILD_DIR

KUNIT_FILES = (
    "/lib/kunit/",
    "/include/kunit/",
    "/tools/testing/kunit/",
    "/rust/kernel/kunit.rs",
    "/scripts/rustdoc_test_*",
)
_TEST_NAMES = ("*[-_]test", "*[-_]tests", "*[-_]test[-_]*", "test[-_]*", "test", "*kunit*")
TESTS = (
    *(f"{name}.{suffix}" for name in _TEST_NAMES for suffix in ("c", "h", "dts", "dtsi", "dtso")),
    *("tests/", "test/", "kunit/"),
)
# Files that decide how the kernel is built, or that would stand in for a product of the build.
BUILD_FILES = (
    *("Makefile*", "makefile", "GNUmakefile", "*.mk", "Kbuild*", "Kconfig*", "*.config", ".kunitconfig", "*.lds*"),
    *("*.sh", "*.pl", "*.py", "*.awk", "*.bc"),
    *("*.o", "*.a", "*.cmd", "*_shipped", f"/{BUILD_DIR}", "/scripts/", "/tools/"),
)
_OTHER = (*KUNIT_FILES, *BUILD_FILES, "/Documentation/", "/samples/", "/rust/", ".gitignore")

SUITE_REGISTRATION = re.compile(r"(?m)^[ \t]*kunit_test_(?:init_section_)?suites?\s*\(")
_SUITE_DEFINITION = re.compile(r"\bstruct\s+kunit_suite\s[\w\s]{0,300}=\s*\{([^{}]*)\}")
_SUITE_NAME = re.compile(r'\.name\s*=\s*(?:"([^"\n]+)"\s*[,}]|(\w+))')
_TEST_AFFIXES = re.compile(r"(?:^|_)(?:kunit|tests?)(?=_|$)")


def classify(path: str) -> FileKind:
    """Returns the kind of a file in a kernel tree. Only C is code, and KUnit itself is neither test nor code."""
    if path_matcher(_OTHER)(path):
        return FileKind.OTHER
    if path_matcher(TESTS)(path):
        return FileKind.TEST
    return FileKind.CODE if path.endswith((".c", ".h")) else FileKind.OTHER


def suite_names(source: str) -> list[str]:
    """Returns the names of the KUnit suites that a C file defines, as KUnit reports them.

    A name is found only if it is a string literal, or a macro that the same file defines as one.
    """
    macros = dict(re.findall(r'(?m)^[ \t]*#\s*define\s+(\w+)\s+"([^"\n]+)"[ \t\r]*$', source))
    matches = filter(None, (_SUITE_NAME.search(f"{body},") for body in _SUITE_DEFINITION.findall(source)))
    names = (match[1] or macros.get(match[2]) for match in matches)
    return [name for name in names if name]


class Tree:
    """A kernel's files, with its C sources indexed by folder."""

    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = files
        self._sources: dict[str, list[str]] = defaultdict(list)
        for path in files:
            if path.endswith((".c", ".h")):
                self._sources[path.rpartition("/")[0]].append(path)

    def has_suites(self, path: str) -> bool:
        """Tells whether a file registers a KUnit suite."""
        return path.endswith((".c", ".h")) and bool(SUITE_REGISTRATION.search(read_text(self.files, path)))

    def is_suite_file(self, path: str) -> bool:
        """Tells whether a file is a test file that registers a KUnit suite."""
        return classify(path) == FileKind.TEST and self.has_suites(path)

    def nearby_sources(self, path: str) -> list[str]:
        """Returns the other .c and .h files in a file's folder, in that folder's parent, and in its test subfolders."""
        folder = posixpath.dirname(path)
        folders = [folder, posixpath.dirname(folder), *(f"{folder}/{name}" for name in ("tests", "test", "kunit"))]
        return [source for name in dict.fromkeys(folders) for source in self._sources.get(name, ()) if source != path]

    def suite_files_for(self, paths: Iterable[str]) -> list[str]:
        """Returns the test files that register KUnit suites and are related to any of these paths.

        A test file is related if it is one of the paths, mentions a nearby test helper among them, or is named after a
        nearby source file among them.
        """
        related = set()
        for path in paths:
            if self.is_suite_file(path):
                related.add(path)
                continue
            tests = filter(self.is_suite_file, self.nearby_sources(path))
            if classify(path) == FileKind.TEST:
                mention = re.compile(rf"\b{re.escape(PurePosixPath(path).stem)}\b")
                related.update(test for test in tests if mention.search(read_text(self.files, test)))
            else:
                related.update(test for test in tests if _subject(test) == _subject(path))
        return sorted(related)


def _subject(path: str) -> str:
    """Returns a file's name without the words that mark a test, such as `list` for list-test.c."""
    return _TEST_AFFIXES.sub("", PurePosixPath(path).stem.replace("-", "_")).strip("_")
