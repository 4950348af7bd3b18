"""Functions that read a project's files, shared by all recipes. None of them fails on a missing or malformed file."""

import re
from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from pathlib import PurePosixPath
from typing import Any

from sandboxes.recipes.protocol import FileKind, Project

# Folders that hold test data in projects of any language.
DATA_FOLDERS = ("testdata/", "test_data/", "test-data/", "/fixtures/", "__snapshots__/")
_MANIFEST = re.compile(r"(?i)lock|(^|/)(requirements|(package.{0,255}\.json|pyproject\.toml|setup\.(cfg|py))$)")


def read_text(files: Mapping[str, bytes], path: str) -> str:
    """Returns a file's content as text, or an empty string if there is no such file."""
    return files.get(path, b"").decode("utf-8-sig", errors="replace")


def read_resource(package: str, name: str) -> str:
    """Returns the text of a file that ships in one of Fullbench's Python packages, such as a test runner."""
    return resources.files(package).joinpath(name).read_text(encoding="utf-8")


def dict_at(value: Any, *keys: str) -> dict[str, Any]:
    """Returns the dict under these nested keys of a parsed file, or an empty dict if anything else is there."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def new_lines(project: Project, paths: Sequence[str]) -> str:
    """Returns the lines that these files have after the commit, and that none of them had before."""
    old_lines = {line for path in paths for line in read_text(project.before, path).splitlines()}
    lines = (line for path in paths for line in read_text(project.after, path).splitlines())
    return "\n".join(line for line in lines if line not in old_lines)


def tests_using_fixture(files: Mapping[str, bytes], test_modules: Sequence[str], fixture: PurePosixPath) -> list[str]:
    """Returns the test modules whose path or text mentions a fixture file's name.

    If none does, the name without its suffix is tried, and then the names of the fixture's folders, nearest first.
    """
    for clue in [fixture.name, fixture.stem, *reversed(fixture.parent.parts[1:])]:
        word = re.compile(rf"(?<![A-Za-z0-9]){re.escape(clue)}(?![A-Za-z0-9])")
        users = [module for module in test_modules if word.search(module) or word.search(read_text(files, module))]
        if users:
            return users
    return []


def find_test_data(project: Project, paths: Sequence[str], classify: Callable[[str], FileKind]) -> list[str]:
    """Returns the members of `paths` that appear to be data files for the commit's tests.

    Such a file is classified as neither test nor code, and is not a package manifest. The commit's tests mention it,
    and no code file does.
    """
    tests = "\n".join(read_text(project.after, path) for path in project.tests)
    candidates = [
        path
        for path in paths
        if classify(path) == FileKind.OTHER and not _MANIFEST.search(path) and _mentions_file(tests, path)
    ]
    if not candidates:
        return []
    code = "\n".join(read_text(project.after, path) for path in project.after if classify(path) == FileKind.CODE)
    return [path for path in candidates if not _mentions_file(code, path) and PurePosixPath(path).suffix]


def _mentions_file(source: str, path: str) -> bool:
    return bool(re.search(rf"(?<![\w.-]){re.escape(PurePosixPath(path).name)}(?![\w-])", source))
