"""Reading a project's files, for any recipe."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from sandboxes.recipes.protocol import FileKind, Project

DATA_FOLDERS = ("testdata/", "test_data/", "test-data/", "/fixtures/", "__snapshots__/")
_MANIFEST = re.compile(r"(?i)lock|(^|/)(requirements|(package.{0,255}\.json|pyproject\.toml|setup\.(cfg|py))$)")


def read_text(files: Mapping[str, bytes], path: str) -> str:
    return files.get(path, b"").decode("utf-8-sig", errors="replace")


def new_lines(project: Project, paths: Sequence[str]) -> str:
    old = {line for path in paths for line in read_text(project.before, path).splitlines()}
    return "\n".join(line for path in paths for line in read_text(project.after, path).splitlines() if line not in old)


def readers(files: Mapping[str, bytes], modules: Sequence[str], fixture: PurePosixPath) -> list[str]:
    """The test modules that name the fixture; failing that its stem, and then its folders from the inside out."""
    for clue in [fixture.name, fixture.stem, *reversed(fixture.parent.parts[1:])]:
        word = re.compile(rf"(?<![A-Za-z0-9]){re.escape(clue)}(?![A-Za-z0-9])")
        if found := [name for name in modules if word.search(name) or word.search(read_text(files, name))]:
            return found
    return []


def test_data(project: Project, changed: Sequence[str], classify: Callable[[str], FileKind]) -> list[str]:
    """Of the changed files that are neither test nor code, those that its tests name and no code does."""

    def names(path: str, content: str) -> bool:
        return bool(re.search(rf"(?<![\w.-]){re.escape(PurePosixPath(path).name)}(?![\w-])", content))

    tests = "\n".join(read_text(project.after, path) for path in project.tests)
    found = [
        path for path in changed if classify(path) == "other" and not _MANIFEST.search(path) and names(path, tests)
    ]
    code = "\n".join(read_text(project.after, path) for path in project.after if found and classify(path) == "code")
    return [path for path in found if not names(path, code) and PurePosixPath(path).suffix]


def dict_at(value: Any, *keys: str) -> dict[str, Any]:
    """The mapping under those keys, or an empty one wherever the file holds something else."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
