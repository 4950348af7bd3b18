"""Requirements as projects write them, turned into PEP 508 lines."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from sandboxes.recipes.project_files import read_text

# Stands for the project itself, in `-e .[test]` and the like.
SELF = "fullbench-this-project"


def parse(lines: Iterable[object]) -> list[Requirement]:
    """Lines that are no requirement, or that name a local file, are passed over."""
    found = []
    for line in lines:
        bare = re.sub(r"(^|\s)#.*|\s--hash\S+", "", str(line)).strip()
        try:
            requirement = Requirement(re.sub(r"^(-e\s*)?\./?(?=\[|$)", SELF, bare))
        except InvalidRequirement:
            continue
        if not requirement.url or requirement.url.startswith(("https://", "git+https://")):
            found.append(requirement)
    return found


def expand(files: Mapping[str, bytes], lines: Iterable[str], beside: str = "", depth: int = 0) -> list[str]:
    """The lines, with each `-r FILE` replaced by what that file holds."""
    found: list[str] = []
    for line in lines:
        if not (include := re.match(r"\s*(?:-r|--requirement)[\s=]*(\S+)", line)):
            found.append(line)
        elif depth < 4:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(beside), include[1]))
            found += read_file(files, path, depth + 1)
    return found


def read_file(files: Mapping[str, bytes], path: str, depth: int = 0) -> list[str]:
    return expand(files, re.sub(r"\\\r?\n", " ", read_text(files, path)).splitlines(), path, depth)


def from_poetry(name: str, declared: Any) -> list[str]:
    lines = []
    for option in declared if isinstance(declared, list) else [declared]:
        table = option if isinstance(option, dict) else {"version": option}
        if "path" in table or "git" in table or "url" in table:
            continue
        extras = f"[{','.join(map(str, named))}]" if isinstance(named := table.get("extras"), list) and named else ""
        pythons = re.findall(r"([<>=!~]+)([^,]+)", poetry_range(table.get("python", "")))
        markers = [f"python_version {sign} '{version}'" for sign, version in pythons]
        markers += [f"({table['markers']})"] if "markers" in table else []
        condition = f"; {' and '.join(markers)}" if markers else ""
        lines.append(f"{name}{extras}{poetry_range(table.get('version', ''))}{condition}")
    return lines


def poetry_range(declared: object) -> str:
    """`^1.2` as `>=1.2,<2`. Of alternatives, the last is taken."""
    clauses = []
    for sign, version in re.findall(r"([\^~<>=!]{0,5})\s{0,20}(\d[\w.*+]*)", str(declared).split("|")[-1]):
        if sign in ("^", "~"):
            parts = [int(part) for part in re.findall(r"\d+", version)[:3]]
            first = next((at for at, part in enumerate(parts) if part), len(parts) - 1)
            raised = first if sign == "^" else min(1, len(parts) - 1)
            clauses += [f">={version}", "<" + ".".join(map(str, [*parts[:raised], parts[raised] + 1]))]
        else:
            clauses.append(f"{'==' if sign in ('', '=') else sign}{version}")
    return ",".join(clauses)
