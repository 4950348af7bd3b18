"""Reading a project's files, for any recipe."""

import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from sandboxes.recipes.protocol import Project


def text(files: Mapping[str, bytes], path: str) -> str:
    return files.get(path, b"").decode("utf-8-sig", errors="replace")


def new_lines(project: Project, paths: Sequence[str]) -> str:
    old = {line for path in paths for line in text(project.before, path).splitlines()}
    return "\n".join(line for path in paths for line in text(project.after, path).splitlines() if line not in old)


def readers(files: Mapping[str, bytes], modules: Sequence[str], fixture: PurePosixPath) -> list[str]:
    """The test modules that name the fixture; failing that its stem, and then its folders from the inside out."""
    for clue in [fixture.name, fixture.stem, *reversed(fixture.parent.parts[1:])]:
        word = re.compile(rf"(?<![A-Za-z0-9]){re.escape(clue)}(?![A-Za-z0-9])")
        if found := [name for name in modules if word.search(name) or word.search(text(files, name))]:
            return found
    return []


def table(value: Any, *keys: str) -> dict[str, Any]:
    """The mapping under those keys, or an empty one wherever the file holds something else."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
