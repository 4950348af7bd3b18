"""Turns requirements, as requirements files and Poetry write them, into PEP 508 lines."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from sandboxes.recipes.project_files import read_text

# The package name that stands for the project itself, in `-e .[test]` and the like.
SELF = "fullbench-this-project"

_MAX_INCLUDE_DEPTH = 4


def parse(lines: Iterable[object]) -> list[Requirement]:
    """Parses lines as PEP 508 requirements, skipping invalid lines and any with a URL that is not HTTPS.

    A line for the project itself, such as `-e .[test]`, becomes a requirement on the placeholder name SELF.
    """
    parsed = []
    for line in lines:
        bare = re.sub(r"(^|\s)#.*|\s--hash\S+", "", str(line)).strip()
        try:
            requirement = Requirement(re.sub(r"^(-e\s*)?\./?(?=\[|$)", SELF, bare))
        except InvalidRequirement:
            continue
        if not requirement.url or requirement.url.startswith(("https://", "git+https://")):
            parsed.append(requirement)
    return parsed


def read_file(files: Mapping[str, bytes], path: str, depth: int = 0) -> list[str]:
    """Returns the lines of a requirements file and of the files that it includes."""
    lines = re.sub(r"\\\r?\n", " ", read_text(files, path)).splitlines()
    return expand_includes(files, lines, posixpath.dirname(path), depth)


def expand_includes(files: Mapping[str, bytes], lines: Iterable[str], folder: str = "", depth: int = 0) -> list[str]:
    """Returns the lines with each `-r FILE` replaced by that file's lines. FILE is relative to `folder`."""
    expanded: list[str] = []
    for line in lines:
        include = re.match(r"\s*(?:-r|--requirement)[\s=]*(\S+)", line)
        if not include:
            expanded.append(line)
        elif depth < _MAX_INCLUDE_DEPTH:
            expanded += read_file(files, posixpath.normpath(posixpath.join(folder, include[1])), depth + 1)
    return expanded


def from_poetry(name: str, declared: Any) -> list[str]:
    """Returns the PEP 508 lines for one dependency in Poetry's format. Paths, git and URL sources are skipped."""
    lines = []
    for option in declared if isinstance(declared, list) else [declared]:
        table = option if isinstance(option, dict) else {"version": option}
        if "path" in table or "git" in table or "url" in table:
            continue
        line = name
        extras = table.get("extras")
        if isinstance(extras, list) and extras:
            line += f"[{','.join(map(str, extras))}]"
        line += poetry_range(table.get("version", ""))
        python_bounds = re.findall(r"([<>=!~]+)([^,]+)", poetry_range(table.get("python", "")))
        markers = [f"python_version {operator} '{version}'" for operator, version in python_bounds]
        if "markers" in table:
            markers.append(f"({table['markers']})")
        lines.append(f"{line}; {' and '.join(markers)}" if markers else line)
    return lines


def poetry_range(declared: object) -> str:
    """Converts a Poetry version range to PEP 440, such as `^1.2` to `>=1.2,<2`. Of alternatives, the last is taken."""
    clauses = []
    last_alternative = str(declared).split("|")[-1]
    for operator, version in re.findall(r"([\^~<>=!]{0,5})\s{0,20}(\d[\w.*+]*)", last_alternative):
        if operator in ("^", "~"):
            clauses += [f">={version}", f"<{_upper_bound(operator, version)}"]
        else:
            clauses.append(f"{'==' if operator in ('', '=') else operator}{version}")
    return ",".join(clauses)


def _upper_bound(operator: str, version: str) -> str:
    """Returns the first version that a caret or tilde range excludes."""
    parts = [int(part) for part in re.findall(r"\d+", version)[:3]]
    if operator == "^":
        raised = next((index for index, part in enumerate(parts) if part), len(parts) - 1)
    else:
        raised = min(1, len(parts) - 1)
    return ".".join(map(str, [*parts[:raised], parts[raised] + 1]))
