"""Chooses the Rust compiler for a project, and the variables under which Cargo builds it."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from typing import Any

from sandboxes.recipes.cargo import workspaces
from sandboxes.recipes.project_files import dict_at, read_text

# Rust's releases are backward compatible, so the projects that pin no version all share this one.
_DEFAULT_MINOR = 96
DEFAULT_TOOLCHAIN = f"rust=1.{_DEFAULT_MINOR}.0"
# The first release that can read a sparse index. An older pin gets this one.
_OLDEST_MINOR = 68
# The last patch release of each version that conda-forge has, where that is not 0.
_PATCHES = {68: 2, 71: 1, 72: 1, 74: 1, 77: 2, 80: 1, 85: 1, 91: 1, 93: 1}
# Version 1.N comes out N times six weeks after this day.
_RELEASE_EPOCH = date(2015, 5, 14)
_RELEASE_INTERVAL = timedelta(weeks=6)
_VERSION = re.compile(r"1\.(\d{1,3})(?!\d)")
_DATED_CHANNEL = re.compile(r"(?:nightly|beta)-(20\d\d)-(0[1-9]|1[0-2])-(\d\d)")


def choose_toolchain(files: Mapping[str, bytes], folder: str = "") -> str:
    """Returns the toolchain for the workspace in a tree's `folder`, such as `rust=1.85.1`.

    It is the version that rust-toolchain names, or else the default. It is never older than the `rust-version` of a
    package. A dated nightly gets the stable release that it grew into.
    """
    channel = _channel(files, folder)
    minor = _DEFAULT_MINOR
    if pinned := _VERSION.match(channel):
        minor = int(pinned[1])
    elif dated := _DATED_CHANNEL.match(channel):
        day = date(int(dated[1]), int(dated[2]), 1) + timedelta(days=int(dated[3]) - 1)
        minor = min(_stable_minor(day) + 1, _DEFAULT_MINOR)
    return _toolchain(max(minor, _required_minor(files, folder)))


def toolchain_of_day(files: Mapping[str, bytes], day: date, folder: str = "") -> str:
    """Returns the stable toolchain that was current on a day, unless the tree pins a version or needs a newer one."""
    if _VERSION.match(_channel(files, folder)):
        return choose_toolchain(files, folder)
    return _toolchain(max(min(_stable_minor(day), _DEFAULT_MINOR), _required_minor(files, folder)))


def build_variables(files: Mapping[str, bytes], folder: str = "") -> dict[str, str]:
    """Returns the variables for every build of a workspace. Cargo reuses compiled crates only if they are the same.

    They override the linkers and compiler wrappers that a project's Cargo settings name, which a sandbox lacks.
    """
    config = workspaces.read_config(files, folder)
    # A newer compiler has new lints, and many projects deny all warnings.
    flags = ["--cap-lints=warn", *(f"--cfg={name}" for name in dict.fromkeys(_configured_cfgs(config)))]
    variables = {
        "RUSTFLAGS": " ".join(flags),
        "RUSTC_WRAPPER": "",
        "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER": "cc",
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER": "cc",
        # Debug information would triple the size of the compiled crates, and the time to link each test.
        "CARGO_PROFILE_DEV_DEBUG": "0",
        "CARGO_PROFILE_TEST_DEBUG": "0",
    }
    if _channel(files, folder).startswith("nightly"):
        # This lets a stable compiler accept unstable features. conda-forge has no nightly builds.
        variables["RUSTC_BOOTSTRAP"] = "1"
    return variables


def _toolchain(minor: int) -> str:
    minor = max(minor, _OLDEST_MINOR)
    return f"rust=1.{minor}.{_PATCHES.get(minor, 0)}"


def _stable_minor(day: date) -> int:
    return (day - _RELEASE_EPOCH) // _RELEASE_INTERVAL


def _channel(files: Mapping[str, bytes], folder: str) -> str:
    """Returns the channel in the rust-toolchain file that is nearest above a folder, or an empty string."""
    for parent in workspaces.folders_upwards(folder):
        for name in ("rust-toolchain", "rust-toolchain.toml"):
            path = posixpath.join(parent, name)
            if path in files:
                channel = dict_at(workspaces.read_toml(files, path), "toolchain").get("channel")
                # The older format is the channel's name alone.
                return str(channel or read_text(files, path)).strip()
    return ""


def _required_minor(files: Mapping[str, bytes], folder: str) -> int:
    """Returns the highest minor version that a `rust-version` in the workspace asks for, or 0."""
    minors = [0]
    for manifest in workspaces.read_workspace(files, folder).manifests.values():
        for table in (dict_at(manifest, "package"), dict_at(manifest, "workspace", "package")):
            if version := _VERSION.match(str(table.get("rust-version"))):
                minors.append(int(version[1]))
    return max(minors)


def _configured_cfgs(config: Mapping[str, Any]) -> Iterator[str]:
    """Yields the names that a project's Cargo settings pass to `--cfg` on Linux."""
    tables = [dict_at(config, "build")]
    for target, table in dict_at(config, "target").items():
        if re.search(r"linux-gnu$|^cfg\((?:unix|all\(\)|target_os ?= ?.linux.)\)$", target):
            tables.append(dict_at(table))
    for table in tables:
        flags = table.get("rustflags", "")
        text = " ".join(map(str, flags)) if isinstance(flags, list) else str(flags)
        yield from re.findall(r'--cfg[ =](\w+(?:="[\w-]*")?)', text)
