"""What a change does to a Node project's dependencies, which decides whose packages its environment needs."""

import re
from collections.abc import Mapping

from sandboxes.recipes.node import dependencies, layout
from sandboxes.recipes.project_files import dict_at, read_text
from sandboxes.recipes.protocol import Project

_FOR_RUNNING = ("dependencies", "optionalDependencies", "peerDependencies")
_ALL = (*_FOR_RUNNING, "devDependencies")
# The part of a range that stays as it is when only its floor is raised: ^1, ^0.3 or ~1.2.
_SERIES = re.compile(r"(\^[1-9]\d*|\^0\.\d+|~\d+\.\d+)(?:\.[\w.+-]+)?")


def drops_a_package(project: Project) -> bool:
    """Says whether the base tree uses a package that the fix no longer declares."""
    dropped = _ranges(project.before, _ALL).keys() - _ranges(project.after, _ALL).keys()
    if dropped & _ranges(project.before, _FOR_RUNNING).keys():
        return True
    # A tool for development is needed only if code or a test loaded it, and the change must then have edited those.
    edited = "\n".join(read_text(project.before, path) for path in (*project.code, *project.tests))
    return any(re.search(rf"""["']{re.escape(name)}["'/]""", edited) for _, name in dropped)


def adds_a_package(project: Project) -> bool:
    return bool(_ranges(project.after, _ALL).keys() - _ranges(project.before, _ALL).keys())


def moves_a_range(project: Project) -> bool:
    """Says whether the fix allows a version of a runtime dependency that the base tree does not."""
    before, after = _ranges(project.before, _FOR_RUNNING), _ranges(project.after, _ALL)
    moved = [(before[key], after[key]) for key in before.keys() & after.keys() if before[key] != after[key]]
    return any(_series(old) != _series(new) for old, new in moved if old != "*")


def _series(declared: str) -> str:
    return found[1] if (found := _SERIES.fullmatch(declared)) else declared


def _ranges(files: Mapping[str, bytes], groups: tuple[str, ...]) -> dict[tuple[str, str], str]:
    """Returns the range of each package in those groups, by its manifest and name. Workspaces are left out."""
    manifests = {path: layout.manifest(files, path) for path in dependencies.manifests(files)}
    own = {str(manifest.get("name")) for manifest in manifests.values()}
    return {
        (path, name): str(declared)
        for path, manifest in manifests.items()
        for group in reversed(groups)
        for name, declared in dict_at(manifest, group).items()
        if name not in own
    }
