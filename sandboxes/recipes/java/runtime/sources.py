"""Finds the classes that Java and Kotlin source files declare, and the module of each file. Runs in a sandbox."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

SUFFIXES = (".java", ".kt")

_BUILD_FILES = {"maven": ("pom.xml",), "gradle": ("build.gradle", "build.gradle.kts")}
_COMMENT_OR_STRING = re.compile(
    r'"""[\s\S]*?(?:"""|\Z)|"(?:\\.|[^"\\\n])*+"?|\'(?:\\.|[^\'\\\n])\'|//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)'
)
_PACKAGE = re.compile(r"\bpackage\s+([\w.`]+)")
_BRACE_OR_CLASS = re.compile(r"[{}]|(?<![.:\w])(?:class|object|record)\s+(\w+|`[^`\n]+`)")
_NESTED_TESTS = re.compile(r"@(?:[\w.]+\.)?Nested\b|\bstatic\s+(?:final\s+)?class\s+\w*Tests?\b")


@dataclass(frozen=True)
class Source:
    """A source file. Its path is absolute."""

    path: Path

    @cached_property
    def code(self) -> str:
        """The file's text without comments and strings. It is empty if the file cannot be read."""
        try:
            return _COMMENT_OR_STRING.sub(" ", self.path.read_text(encoding="utf-8", errors="replace"))
        except OSError:
            return ""

    @cached_property
    def package(self) -> str:
        match = _PACKAGE.search(self.code)
        return match[1].replace("`", "") if match else ""

    @cached_property
    def classes(self) -> list[str]:
        """The full names of the file's top-level classes."""
        names = []
        depth = 0
        for match in _BRACE_OR_CLASS.finditer(self.code):
            depth += {"{": 1, "}": -1}.get(match[0], 0)
            if match[1] and not depth:
                names.append(match[1].strip("`"))
        return [f"{self.package}.{name}".lstrip(".") for name in names or [self.path.stem]]

    @property
    def test_patterns(self) -> list[str]:
        """The class name patterns that select the file's tests."""
        nested = [f"{name}$*" for name in self.classes] if _NESTED_TESTS.search(self.code) else []
        return self.classes + nested

    def module(self, tool: str, root: Path) -> Path:
        """Returns the folder of the module that holds the file, in the build whose folder is `root`."""
        for folder in self.path.parents:
            if folder == root or any((folder / name).is_file() for name in _BUILD_FILES[tool]):
                return folder
            # A Gradle module needs no script of its own.
            if tool == "gradle" and folder.name == "src":
                return folder.parent
        return root


def walk_sources(root: Path) -> Iterator[Source]:
    """Yields the Java and Kotlin files under a folder, in a fixed order."""
    for parent, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Source(Path(parent, name)) for name in sorted(names) if name.endswith(SUFFIXES))
