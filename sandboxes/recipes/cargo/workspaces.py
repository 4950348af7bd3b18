"""Reads a tree's Cargo manifests, and groups its packages into workspaces. A malformed manifest counts as empty."""

import posixpath
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from sandboxes.recipes.project_files import dict_at, read_text

MANIFEST = "Cargo.toml"
LOCK_FILE = "Cargo.lock"
DEV_TABLES = ("dev-dependencies", "dev_dependencies")
BUILD_TABLES = ("build-dependencies", "build_dependencies")
DEPENDENCY_TABLES = ("dependencies", *BUILD_TABLES, *DEV_TABLES)

Manifest = dict[str, Any]


@dataclass(frozen=True)
class Workspace:
    """A Cargo workspace, or a package that stands alone. Folders are relative to the tree, whose own is ""."""

    folder: str
    # The manifests of the root, of the members, and of whatever they depend on by path, by folder.
    manifests: dict[str, Manifest]
    # The folders of the packages that belong to it.
    members: tuple[str, ...]

    def path_dependencies(self, member: str, tables: tuple[str, ...] = DEPENDENCY_TABLES) -> set[str]:
        """Returns the folders of the packages that a member depends on by path, in these tables of its manifest."""
        return set(_path_dependencies(member, self.manifests[member], self.folder, self.manifests[self.folder], tables))


def read_toml(files: Mapping[str, bytes], path: str) -> Manifest:
    """Returns a TOML file's tables, or an empty dict if the file is missing or malformed."""
    try:
        return tomllib.loads(read_text(files, path))
    except (ValueError, RecursionError):
        return {}


def read_manifest(files: Mapping[str, bytes], folder: str) -> Manifest:
    """Returns the tables of the Cargo.toml in a folder, or an empty dict."""
    return read_toml(files, posixpath.join(folder, MANIFEST))


def read_config(files: Mapping[str, bytes], folder: str) -> Manifest:
    """Returns the tables of the Cargo settings file that is nearest above a folder, or an empty dict."""
    for parent in folders_upwards(folder):
        for name in (".cargo/config", ".cargo/config.toml"):
            if config := read_toml(files, posixpath.join(parent, name)):
                return config
    return {}


def folders_upwards(folder: str) -> list[str]:
    """Returns a folder and each of its parents, the nearest first and "" last."""
    parts = folder.split("/") if folder else []
    return ["/".join(parts[:length]) for length in range(len(parts), -1, -1)]


def manifest_folders(files: Mapping[str, bytes]) -> list[str]:
    """Returns the folders that hold a Cargo.toml, the outermost first."""
    folders = [posixpath.dirname(path) for path in files if posixpath.basename(path) == MANIFEST]
    return sorted(folders, key=lambda folder: (len(folders_upwards(folder)), folder))


def list_at(table: Mapping[str, Any], key: str) -> list[Any]:
    """Returns the list under a key of a parsed table, or an empty list if anything else is there."""
    value = table.get(key)
    return value if isinstance(value, list) else []


def package_name(manifest: Manifest) -> str:
    return str(dict_at(manifest, "package").get("name", ""))


def dependencies(manifest: Manifest, tables: tuple[str, ...] = DEPENDENCY_TABLES) -> Iterator[tuple[str, Manifest]]:
    """Yields the name and the settings of each dependency in these tables of a manifest, for any platform."""
    for section in (manifest, *dict_at(manifest, "target").values()):
        for table in tables:
            for name, settings in dict_at(section, table).items():
                yield name, settings if isinstance(settings, dict) else {"version": settings}


def read_workspace(files: Mapping[str, bytes], folder: str) -> Workspace:
    """Returns the workspace that the manifest in a folder is the root of, or a member of."""
    for parent in folders_upwards(folder)[1:]:
        if "workspace" in read_manifest(files, parent) and "workspace" not in read_manifest(files, folder):
            workspace = _read_from_root(files, parent)
            if folder in workspace.members:
                return workspace
    return _read_from_root(files, folder)


def _read_from_root(files: Mapping[str, bytes], root: str) -> Workspace:
    root_manifest = read_manifest(files, root)
    settings = dict_at(root_manifest, "workspace")
    patterns = [_join(root, pattern) for pattern in list_at(settings, "members")]
    excluded = {_join(root, path) for path in list_at(settings, "exclude")}
    existing = manifest_folders(files)
    listed = [folder for folder in existing if any(_matches(folder, pattern) for pattern in patterns)]
    patches = [entry for table in dict_at(root_manifest, "patch").values() for entry in dict_at(table).values()]
    patches += dict_at(root_manifest, "replace").values()

    def is_inside(folder: str) -> bool:
        parents = folders_upwards(folder)
        return root in parents and (folder in patterns or excluded.isdisjoint(parents))

    manifests = {root: root_manifest}
    members = {root, *filter(is_inside, listed)}
    pending = [*members, *(_join(root, entry["path"]) for entry in patches if "path" in dict_at(entry))]
    visited = set()
    while pending:
        folder = pending.pop()
        if folder in visited or folder not in existing:
            continue
        visited.add(folder)
        manifests[folder] = read_manifest(files, folder)
        found = list(_path_dependencies(folder, manifests[folder], root, root_manifest, DEPENDENCY_TABLES))
        pending += found
        if folder in members and "workspace" in root_manifest:
            members.update(filter(is_inside, found))
        elif folder not in members:
            # A package from outside may inherit its settings from a workspace of its own.
            pending += [parent for parent in folders_upwards(folder) if "workspace" in read_manifest(files, parent)]
    packages = sorted(folder for folder in members if package_name(manifests.get(folder, {})))
    return Workspace(root, dict(sorted(manifests.items())), tuple(packages))


def _path_dependencies(
    folder: str, manifest: Manifest, root: str, root_manifest: Manifest, tables: tuple[str, ...]
) -> Iterator[str]:
    for name, settings in dependencies(manifest, tables):
        inherited = dict_at(root_manifest, "workspace", "dependencies", name)
        if "path" in settings:
            yield _join(folder, settings["path"])
        elif settings.get("workspace") and "path" in inherited:
            yield _join(root, inherited["path"])


def _join(folder: str, relative_path: object) -> str:
    path = posixpath.normpath(posixpath.join(folder, str(relative_path)))
    return "" if path == "." else path


def _matches(folder: str, pattern: str) -> bool:
    return fnmatchcase(folder, pattern) and ("**" in pattern or folder.count("/") == pattern.count("/"))
