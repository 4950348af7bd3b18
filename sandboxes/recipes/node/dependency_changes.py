"""Tells how a commit changes a Node project's dependencies, which decides whose packages its environment needs."""

import re
from collections.abc import Mapping

from sandboxes.recipes import new_dependencies
from sandboxes.recipes.node import dependencies, layout
from sandboxes.recipes.project_files import dict_at, read_text
from sandboxes.recipes.protocol import Project

_RUNTIME_GROUPS = ("dependencies", "optionalDependencies", "peerDependencies")
_ALL_GROUPS = (*_RUNTIME_GROUPS, "devDependencies")
# The part of a range that stays the same when only its floor is raised: ^1, ^0.3 or ~1.2.
_SERIES = re.compile(r"(\^[1-9]\d*|\^0\.\d+|~\d+\.\d+)(?:\.[\w.+-]+)?")


def drops_a_package(project: Project) -> bool:
    """Tells whether the base tree uses a package that the fix no longer declares."""
    dropped = _ranges(project.before, _ALL_GROUPS).keys() - _ranges(project.after, _ALL_GROUPS).keys()
    if dropped & _ranges(project.before, _RUNTIME_GROUPS).keys():
        return True
    # A development tool is needed only if code or a test loaded it, and the commit must then have edited that file.
    edited = "\n".join(read_text(project.before, path) for path in (*project.code, *project.tests))
    return any(re.search(rf"""["']{re.escape(name)}["'/]""", edited) for _, name in dropped)


def adds_a_package(project: Project) -> bool:
    """Tells whether the fix declares a package that the base tree does not."""
    return bool(_ranges(project.after, _ALL_GROUPS).keys() - _ranges(project.before, _ALL_GROUPS).keys())


def added_packages(project: Project) -> list[str]:
    """Returns the packages that the fix adds for its code to use, each with its version range."""
    before: dict[str, dict[str, str]] = {path: {} for path in dependencies.workspace_manifests(project.before)}
    after: dict[str, dict[str, str]] = {}
    for (path, name), version_range in _ranges(project.before, _ALL_GROUPS).items():
        before[path][name] = version_range
    # A project that is bundled lists what its code imports among its development tools.
    code = "\n".join(read_text(project.after, path) for path in project.code)
    installed = _ranges(project.after, ("dependencies", "optionalDependencies"))
    for (path, name), version_range in _ranges(project.after, _ALL_GROUPS).items():
        if (path, name) in installed or re.search(rf"""["']{re.escape(name)}["'/]""", code):
            after.setdefault(path, {})[name] = version_range
    return new_dependencies.find_added(before, after)


def moves_a_range(project: Project) -> bool:
    """Tells whether the commit changes a runtime dependency's version range, other than within the same series.

    A change from ^1.2 to ^1.5 does not count, and one from ^1.2 to ^2.0 does. A range that was `*` never counts.
    """
    before = _ranges(project.before, _RUNTIME_GROUPS)
    after = _ranges(project.after, _ALL_GROUPS)
    return any(
        before[key] != "*" and _series(before[key]) != _series(after[key]) for key in before.keys() & after.keys()
    )


def _series(version_range: str) -> str:
    match = _SERIES.fullmatch(version_range)
    return match[1] if match else version_range


def _ranges(files: Mapping[str, bytes], groups: tuple[str, ...]) -> dict[tuple[str, str], str]:
    """Returns the version range of each dependency in these package.json sections, by manifest path and package name.

    Dependencies on the monorepo's own packages are left out.
    """
    manifests = {path: layout.read_manifest(files, path) for path in dependencies.workspace_manifests(files)}
    workspaces = {str(manifest.get("name")) for manifest in manifests.values()}
    return {
        (path, name): str(version_range)
        for path, manifest in manifests.items()
        for group in reversed(groups)
        for name, version_range in dict_at(manifest, group).items()
        if name not in workspaces
    }
