"""What each file of a kernel tree is, and which files hold KUnit's suites."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from sandboxes.harness import path_matcher
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import FileKind
from sandboxes.workbench.kernel import BUILD_DIR

# KUnit itself.
FRAMEWORK = (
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
# What decides how the kernel is built, or would stand in for a product of the build.
BUILD_FILES = (
    *("Makefile*", "makefile", "GNUmakefile", "*.mk", "Kbuild*", "Kconfig*", "*.config", ".kunitconfig", "*.lds*"),
    *(
        "*.sh",
        "*.pl",
        "*.py",
        "*.awk",
        "*.bc",
        "*.o",
        "*.a",
        "*.cmd",
        "*_shipped",
        f"/{BUILD_DIR}",
        "/scripts/",
        "/tools/",
    ),
)
_ASIDE = (*FRAMEWORK, *BUILD_FILES, "/Documentation/", "/samples/", "/rust/", ".gitignore")

REGISTRATION = re.compile(r"(?m)^[ \t]*kunit_test_(?:init_section_)?suites?\s*\(")
_SUITE = re.compile(r"\bstruct\s+kunit_suite\s[\w\s]{0,300}=\s*\{([^{}]*)\}")
_NAME = re.compile(r'\.name\s*=\s*(?:"([^"\n]+)"\s*[,}]|(\w+))')
_AFFIXES = re.compile(r"(?:^|_)(?:kunit|tests?)(?=_|$)")


def classify(path: str) -> FileKind:
    if path_matcher(_ASIDE)(path):
        return "other"
    if path_matcher(TESTS)(path):
        return "test"
    return "code" if path.endswith((".c", ".h")) else "other"


def suite_names(source: str) -> list[str]:
    """As KUnit reports them. A name is a literal, or a macro of the same file that stands for one."""
    found = (_NAME.search(f"{body},") for body in _SUITE.findall(source))
    macros = dict(re.findall(r'(?m)^[ \t]*#\s*define\s+(\w+)\s+"([^"\n]+)"[ \t\r]*$', source))
    return [name for each in found if each and (name := each[1] or macros.get(each[2]))]


class Tree:
    def __init__(self, files: Mapping[str, bytes]) -> None:
        self.files = files
        self._sources: dict[str, list[str]] = defaultdict(list)
        for path in files:
            if path.endswith((".c", ".h")):
                self._sources[path.rpartition("/")[0]].append(path)

    def has_suites(self, path: str) -> bool:
        return path.endswith((".c", ".h")) and bool(REGISTRATION.search(read_text(self.files, path)))

    def near(self, path: str) -> list[str]:
        """The other source files in its folder, the one above, and its test folders."""
        folder = posixpath.dirname(path)
        folders = [folder, posixpath.dirname(folder), *(f"{folder}/{name}" for name in ("tests", "test", "kunit"))]
        return [each for name in dict.fromkeys(folders) for each in self._sources.get(name, ()) if each != path]

    def suites_for(self, paths: Iterable[str]) -> list[str]:
        """The test files with suites that are among those paths, use them, or are named after them."""
        found = set()
        for path in paths:
            if (kind := classify(path)) == "test" and self.has_suites(path):
                found.add(path)
                continue
            tests = [each for each in self.near(path) if classify(each) == "test" and self.has_suites(each)]
            if kind == "test":
                clue = re.compile(rf"\b{re.escape(PurePosixPath(path).stem)}\b")
                found.update(each for each in tests if clue.search(read_text(self.files, each)))
            else:
                found.update(each for each in tests if _subject(each) == _subject(path))
        return sorted(found)


def _subject(path: str) -> str:
    return _AFFIXES.sub("", PurePosixPath(path).stem.replace("-", "_")).strip("_")
