"""Locks the crates of Cargo workspaces as of a date, and installs them so that Cargo builds offline.

    skeletons = lock_crates([read_skeleton(files, folder)], toolchains, date)

An environment then has `vendor_files(skeletons)` in its lock and `vendor_script(FOLDER)` in its script, and a build
sets CARGO_HOME to FOLDER/home. The toolchains must include Rust and Python.
"""

import json
import posixpath
import shlex
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError

from fullbench.util.values import Value
from sandboxes import images
from sandboxes.builds import environments
from sandboxes.builds.errors import BuildFailed
from sandboxes.recipes import runner_support
from sandboxes.recipes.cargo import runtime, workspaces
from sandboxes.recipes.cargo.runtime.toml_text import write_toml
from sandboxes.recipes.cargo.workspaces import Manifest
from sandboxes.recipes.new_dependencies import Dependencies
from sandboxes.recipes.project_files import dict_at, read_text

_SKELETONS_FILE = "workspaces.json"
_MAX_LOCK_BYTES = 2**26
# The parts of a manifest and of Cargo's settings that decide which crates are needed, and how they are compiled.
_MANIFEST_KEYS = ("cargo-features", *workspaces.DEPENDENCY_TABLES, "target", "features", "patch", "replace", "profile")
_PACKAGE_KEYS = ("name", "version", "edition", "rust-version", "resolver", "workspace", "links")
_WORKSPACE_KEYS = ("members", "default-members", "exclude", "resolver", "dependencies")
_CONFIG_KEYS = ("env", "profile", "resolver", "unstable")
_STUB = "stub.rs"


class OwnPackage(Value):
    """Where one of a workspace's own packages is, and its version."""

    folder: str
    version: str


class Skeleton(Value):
    """A workspace without its code: manifests that name only empty sources, and its Cargo.lock if it has one."""

    folder: str
    files: dict[str, str]
    # The members, by name.
    packages: dict[str, OwnPackage]
    # If this is false and the workspace cannot be locked, it is left out.
    is_required: bool = True
    # The members that stand in for their own releases, since a dependency needs one that had not come out.
    patched: tuple[str, ...] = ()


def read_skeleton(files: Mapping[str, bytes], folder: str = "", is_required: bool = True) -> Skeleton:
    """Returns the skeleton of the workspace that the manifest in a tree's `folder` belongs to."""
    workspace = workspaces.read_workspace(files, folder)
    texts = {}
    for package_folder, manifest in workspace.manifests.items():
        texts[posixpath.join(package_folder, workspaces.MANIFEST)] = write_toml(_reduce_manifest(manifest))
        texts[posixpath.join(package_folder, _STUB)] = "fn main() {}\n"
    lock_path = posixpath.join(workspace.folder, workspaces.LOCK_FILE)
    if lock_path in files:
        texts[lock_path] = read_text(files, lock_path)
    if config := _reduce_config(workspaces.read_config(files, workspace.folder)):
        texts[".cargo/config.toml"] = write_toml(config)

    shared_version = dict_at(workspace.manifests[workspace.folder], "workspace", "package").get("version", "0.0.0")
    packages = {}
    for member in workspace.members:
        package = dict_at(workspace.manifests[member], "package")
        version = package["version"] if isinstance(package.get("version"), str) else str(shared_version)
        packages[str(package["name"])] = OwnPackage(folder=member, version=version)
    return Skeleton(folder=workspace.folder, files=texts, packages=packages, is_required=is_required)


def read_dependencies(files: Mapping[str, bytes]) -> Dependencies:
    """Returns the versions of the crates that each package's code depends on, apart from those in the tree itself."""
    manifests = {folder: workspaces.read_manifest(files, folder) for folder in workspaces.manifest_folders(files)}
    shared = {
        name: settings
        for manifest in manifests.values()
        for name, settings in workspaces.dependencies(dict_at(manifest, "workspace"))
    }
    found: dict[str, dict[str, str]] = {folder: {} for folder in manifests}
    for folder, manifest in manifests.items():
        for name, own in workspaces.dependencies(manifest, ("dependencies", *workspaces.BUILD_TABLES)):
            settings = {**shared.get(name, {}), **own} if own.get("workspace") else own
            if "path" not in settings:
                found[folder][str(settings.get("package", name))] = str(settings.get("version", ""))
    return found


def lock_crates(skeletons: Sequence[Skeleton], toolchains: Sequence[str], date: datetime) -> list[Skeleton]:
    """Returns the skeletons, each with a complete Cargo.lock. Raises BuildFailed.

    Cargo runs in a sandbox with a network. It keeps what a lock already has, and adds only releases from before `date`.
    """
    rust_version = next(toolchain for toolchain in toolchains if toolchain.startswith("rust=")).partition("=")[2]
    script = _command("lock", date.astimezone(UTC).isoformat(), rust_version)
    with environments.run_online_build(images.BASE_IMAGE.name, toolchains, vendor_files(skeletons), script) as sandbox:
        content = sandbox.read(_SKELETONS_FILE, _MAX_LOCK_BYTES) or b""
    try:
        return TypeAdapter(list[Skeleton]).validate_json(content)
    except ValidationError:
        raise BuildFailed("error: Cargo's lock files could not be read.") from None


def vendor_files(skeletons: Sequence[Skeleton]) -> dict[str, str]:
    """Returns the files that `vendor_script` needs in an environment's lock, by name."""
    programs = runner_support.program_files(runtime.__name__, "fetch_crates.py", "index_relay.py")
    return {
        "fetch_crates.py": programs["fetch_crates.py"],
        "index_relay.py": programs["index_relay.py"],
        _SKELETONS_FILE: json.dumps([skeleton.as_json() for skeleton in skeletons], sort_keys=True),
    }


def vendor_script(folder: str) -> str:
    """Returns the shell command that downloads the locked crates, and makes `folder`/home a CARGO_HOME for them."""
    return _command("vendor", folder)


def _command(*arguments: str) -> str:
    return shlex.join(runner_support.program_command("fetch_crates.py", *arguments))


def _reduce_manifest(manifest: Manifest) -> Manifest:
    """Returns a manifest with the same dependencies, whose only target is an empty library."""
    reduced = _only(manifest, _MANIFEST_KEYS)
    if "workspace" in manifest:
        shared = _only(dict_at(manifest, "workspace", "package"), _PACKAGE_KEYS)
        reduced["workspace"] = {**_only(dict_at(manifest, "workspace"), _WORKSPACE_KEYS), "package": shared}
    if package := _only(dict_at(manifest, "package"), _PACKAGE_KEYS):
        # Cargo compiles build dependencies only for a package that has a build script.
        has_script = "links" in package or any(workspaces.dependencies(manifest, workspaces.BUILD_TABLES))
        reduced["package"] = {**package, "build": _STUB if has_script else False}
        library = _only(dict_at(manifest, "lib"), ("proc-macro", "proc_macro"))
        reduced["lib"] = {**library, "name": "stub_" + str(package.get("name")).replace("-", "_"), "path": _STUB}
    return reduced


def _reduce_config(config: Manifest) -> Manifest:
    reduced = _only(config, _CONFIG_KEYS)
    # A registry's other settings are its token, and commands that would fetch one.
    if registries := dict_at(config, "registries"):
        reduced["registries"] = {name: _only(dict_at(table), ("index",)) for name, table in registries.items()}
    return reduced


def _only(table: Mapping[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: table[key] for key in keys if key in table}
