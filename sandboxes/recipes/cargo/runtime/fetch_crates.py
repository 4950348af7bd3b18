"""Locks or downloads the crates of the workspaces in /fullbench/workspaces.json, in a sandbox that has a network.

fetch_crates.py lock DATE RUST_VERSION    writes /out/workspaces.json, in which each workspace has a Cargo.lock
fetch_crates.py vendor FOLDER             puts the locked crates in FOLDER/vendor, and makes FOLDER/home a
                                          CARGO_HOME that builds from them offline
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sandboxes.recipes.cargo.runtime.index_relay import Relay, ReleaseFilter, serve_relay

if TYPE_CHECKING:
    # A workspace in the JSON form of `crates.Skeleton`.
    Skeleton = dict[str, Any]

_LOCKED_RELEASE = re.compile(r'(?m)^name = "(.*)"\r?\nversion = "(.*)"\r?\nsource = ')
# These crates are hundreds of megabytes of import libraries. Cargo needs only their manifests on Linux.
_WINDOWS_LIBRARIES = re.compile(r"windows_(?:aarch64|i686|x86_64)_|winapi-(?:i686|x86_64)-pc-")


def read_skeletons() -> list[Skeleton]:
    return list(json.loads(Path("/fullbench/workspaces.json").read_text(encoding="utf-8")))


@contextmanager
def unpacked(skeleton: Skeleton) -> Iterator[Path]:
    """Writes a workspace's files into a temporary folder, and yields that folder."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in skeleton["files"].items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        yield Path(folder)


def run_cargo(relay: Relay, folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Runs Cargo in a folder with the relay in place of crates.io, and returns the result with its output."""
    settings = [
        'source.crates-io.replace-with="relay"',
        f'source.relay.registry="sparse+{relay.url}/"',
        # The git command honours the proxy, its authority and the netrc file.
        "net.git-fetch-with-cli=true",
        "http.timeout=180",
    ]
    argv = ["/opt/rust/bin/cargo", *(f"--config={setting}" for setting in settings), *arguments]
    variables = {**os.environ, "CARGO_HOME": "/tmp/cargo-home", "no_proxy": "127.0.0.1", "RUSTC": "/opt/rust/bin/rustc"}
    return subprocess.run(argv, cwd=folder, env=variables, capture_output=True, text=True, errors="replace")


def lock_workspace(relay: Relay, skeleton: Skeleton, date: str, rust_version: str) -> Skeleton | None:
    """Returns a workspace with a complete Cargo.lock, which keeps what it had locked, or None if Cargo finds none."""
    lock_path = os.path.join(skeleton["folder"], "Cargo.lock")
    locked = frozenset(map(" ".join, _LOCKED_RELEASE.findall(skeleton["files"].get(lock_path, ""))))
    versions = {name: package["version"] for name, package in skeleton["packages"].items()}
    lenient = ReleaseFilter(date, locked, versions)
    strict = lenient._replace(rust_version=rust_version)
    errors: list[str] = []
    # The last resort is for a dependency that needs a release of the project which did not exist yet.
    for release_filter, is_patched in ((strict, False), (lenient, False), (lenient, True)):
        relay.release_filter = release_filter
        patched = sorted(name for name in versions if is_patched and f"`{name}" in errors[-1])
        with unpacked(skeleton) as tree:
            attempt = {**skeleton, "patched": patched}
            result = run_cargo(relay, tree / skeleton["folder"], *patch_options(attempt, tree), "update", "--workspace")
            if result.returncode == 0:
                lock = (tree / lock_path).read_text(encoding="utf-8")
                return {**attempt, "files": {**skeleton["files"], lock_path: lock}}
        errors.append(result.stderr)
    print(errors[1], file=sys.stderr)
    return None


def patch_options(skeleton: Skeleton, tree: Path) -> list[str]:
    """Returns the options that make Cargo use the packages in `tree` where a dependency asks for their releases."""
    folders = {name: str(tree / skeleton["packages"][name]["folder"]) for name in skeleton["patched"]}
    return [f"--config=patch.crates-io.{name}.path={json.dumps(folder)}" for name, folder in folders.items()]


def lock(relay: Relay, date: str, rust_version: str) -> None:
    """Locks each workspace. One that is not required is left out if it cannot be locked."""
    locked = []
    for skeleton in read_skeletons():
        if result := lock_workspace(relay, skeleton, date, rust_version):
            locked.append(result)
        elif skeleton["is_required"]:
            sys.exit(1)
    Path("/out/workspaces.json").write_text(json.dumps(locked, sort_keys=True), encoding="utf-8")


def vendor(relay: Relay, destination: Path) -> None:
    """Downloads the crates of every workspace into one folder, and writes the settings that make Cargo use it."""
    crates = destination / "vendor"
    crates.mkdir(parents=True)
    tables = {
        "[net]": "offline = true",
        "[source.crates-io]": 'replace-with = "vendored-sources"',
        "[source.vendored-sources]": f'directory = "{crates}"',
    }
    options = ("vendor", "--locked", "--versioned-dirs", "--no-delete", "--respect-source-config", str(crates))
    for skeleton in read_skeletons():
        with unpacked(skeleton) as tree:
            result = run_cargo(relay, tree / skeleton["folder"], *patch_options(skeleton, tree), *options)
        if result.returncode:
            sys.exit(re.sub(r"(?m)^ +(?:Download|Vendor)\w+ .*\n", "", result.stderr))
        # Cargo prints a table for each git repository and each other registry that the folder now stands in for.
        tables = {**dict(re.findall(r"(?m)^(\[source\..*\])\n((?:.+\n)*)", result.stdout)), **tables}
        for name in skeleton["patched"]:
            folder = os.path.join("/work", skeleton["packages"][name]["folder"])
            tables[f"[patch.crates-io.{name}]"] = f"path = {json.dumps(folder)}"
    _remove_windows_libraries(crates)
    (destination / "home").mkdir()
    (destination / "home/config.toml").write_text("".join(f"{name}\n{body}\n" for name, body in tables.items()))


def _remove_windows_libraries(crates: Path) -> None:
    for crate in crates.iterdir():
        if _WINDOWS_LIBRARIES.match(crate.name):
            shutil.rmtree(crate / "lib", ignore_errors=True)
            checksums = crate / ".cargo-checksum.json"
            checksums.write_text(json.dumps({**json.loads(checksums.read_text()), "files": {}}))


if __name__ == "__main__":
    with serve_relay() as running_relay:
        if sys.argv[1] == "lock":
            lock(running_relay, *sys.argv[2:])
        else:
            vendor(running_relay, Path(sys.argv[2]))
