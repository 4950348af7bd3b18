"""Builds a Python project's extension that is written in Rust, with maturin or setuptools-rust."""

import json
import posixpath
import re
import shlex
from collections.abc import Mapping

from fullbench.util.values import Value
from sandboxes.harness import Environment
from sandboxes.recipes import runner_support
from sandboxes.recipes.cargo import crates, toolchain, workspaces
from sandboxes.recipes.cargo.crates import Skeleton
from sandboxes.recipes.project_files import dict_at, read_resource, read_text
from sandboxes.recipes.protocol import Project
from sandboxes.recipes.python import interpreters, runtime

# The extension is built again for a patch that touches one of these.
BUILD_INPUTS = ("*.rs", "Cargo.toml", "Cargo.lock", ".cargo/")
REBUILD_COMMAND = "rebuild-extension"
ADVICE = f"After you change Rust code, run `{REBUILD_COMMAND}`, so that Python imports the new build."
# These make both build backends skip optimising, which would take several times as long.
VARIABLES = {"MATURIN_PEP517_ARGS": "--profile dev", "SETUPTOOLS_RUST_CARGO_PROFILE": "dev"}

_CARGO_DIR = "/opt/builder/cargo"
_BUILD_TOOL = re.compile(r"""["']maturin\b|setuptools[-_]rust""")
_PACKAGING_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
# Each build backend sets PyO3's variables in its own way, and a change to one would compile PyO3 again.
_CARGO_WRAPPER = """#!/bin/sh
unset PYO3_ENVIRONMENT_SIGNATURE CARGO_ENCODED_RUSTFLAGS
export PYO3_PYTHON=/opt/env/bin/python PYTHON_SYS_EXECUTABLE=/opt/env/bin/python
export CARGO_HOME={cargo_dir}/home CARGO_TARGET_DIR=/tmp/cargo-target PATH=/opt/rust/bin:$PATH {variables}
if [ -d {cargo_dir}/target ] && mkdir $CARGO_TARGET_DIR 2>/dev/null; then
    cp -R {cargo_dir}/target/. $CARGO_TARGET_DIR
    chmod -R u+w $CARGO_TARGET_DIR
    # Cargo compiles a crate again if anything that it depends on is newer.
    find $CARGO_TARGET_DIR -mindepth 1 -exec touch -h -r {cargo_dir} {{}} +
fi
exec /opt/rust/bin/cargo --config {cargo_dir}/home/config.toml "$@"
"""
# /opt/project is read-only, so an agent's build goes to its home folder, which comes before it on Python's path.
_REBUILD_SCRIPT = """#!/bin/sh
cd /work
exec /opt/uv/bin/uv pip install --offline --no-cache --no-config --no-deps --no-build-isolation \\
    --python /opt/env/bin/python --prefix "$HOME/.rebuilt" --reinstall -e .
"""
_INSTALL_SCRIPT = f"""
{crates.vendor_script(_CARGO_DIR)}
install -D -m 755 /fullbench/cargo.sh /opt/builder/bin/cargo
install -m 755 /fullbench/rebuild.sh /opt/builder/bin/{REBUILD_COMMAND}
{shlex.join(runner_support.program_command("precompile_crates.py"))}
find {_CARGO_DIR}/home -mindepth 1 ! -name config.toml -delete
rebuilt="~/.rebuilt${{packages#/opt/env}}"
echo "import os, site; site.addsitedir(os.path.expanduser('$rebuilt'))" >$packages/zy_rebuilt.pth
"""


class DeclaredCrates(Value):
    """What a project's Rust extension needs, before and after a commit."""

    toolchain: str
    variables: dict[str, str]
    skeletons: tuple[Skeleton, ...]
    # The Cargo features that the build backend turns on, by the folder of each extension's package.
    features: dict[str, tuple[str, ...]]


def has_rust_extension(project: Project) -> bool:
    """Tells whether the project is built with Rust, before the commit or after it."""
    return bool(_extension_folders(project.after) or _extension_folders(project.before))


def read_declared(project: Project) -> DeclaredCrates | None:
    """Returns the compiler and the crates that the project's extension needs, or None if it has none."""
    packages = [(files, folder) for files in (project.after, project.before) for folder in _extension_folders(files)]
    if not packages:
        return None
    skeletons: list[Skeleton] = []
    for files, folder in packages:
        skeleton = crates.read_skeleton(files, folder)
        skeletons += [] if skeleton in skeletons else [skeleton]
    return DeclaredCrates(
        toolchain=toolchain.choose_toolchain(*packages[0]),
        variables=toolchain.build_variables(*packages[0]),
        skeletons=tuple(skeletons),
        features={folder: _features(files, folder) for files, folder in reversed(packages)},
    )


def add_crates(environment: Environment, declared: DeclaredCrates, project: Project) -> Environment:
    """Returns a Python environment with Rust and the extension's crates, locked and compiled. Raises BuildFailed."""
    locked = crates.lock_crates(declared.skeletons, (declared.toolchain, interpreters.DEFAULT_TOOLCHAIN), project.date)
    variables = shlex.join(f"{name}={value}" for name, value in declared.variables.items())
    lock = crates.vendor_files(locked) | {
        "cargo.sh": _CARGO_WRAPPER.format(cargo_dir=_CARGO_DIR, variables=variables),
        "rebuild.sh": _REBUILD_SCRIPT,
        "precompile_crates.py": read_resource(runtime.__name__, "precompile_crates.py"),
        "features.json": json.dumps(declared.features, sort_keys=True),
    }
    updates = {
        "build_toolchains": (*environment.build_toolchains, declared.toolchain),
        "lock": environment.lock | lock,
        "script": environment.script + _INSTALL_SCRIPT,
    }
    return environment.model_copy(update=updates)


def _extension_folders(files: Mapping[str, bytes]) -> list[str]:
    """Returns the folders of the Cargo packages that the packaging files name, or else of the outermost one."""
    packaging = "\n".join(read_text(files, name) for name in _PACKAGING_FILES)
    if not _BUILD_TOOL.search(packaging):
        return []
    existing = [
        folder
        for folder in workspaces.manifest_folders(files)
        if workspaces.package_name(workspaces.read_manifest(files, folder))
    ]
    paths = re.findall(r"""["']([\w./-]{0,200}Cargo\.toml)["']""", packaging)
    named = {posixpath.dirname(posixpath.normpath(path)) for path in paths}
    return [folder for folder in existing if folder in named] or existing[:1]


def _features(files: Mapping[str, bytes], folder: str) -> tuple[str, ...]:
    maturin = dict_at(workspaces.read_toml(files, "pyproject.toml"), "tool", "maturin")
    if "maturin" in read_text(files, "pyproject.toml"):
        return tuple(name for name in workspaces.list_at(maturin, "features") if isinstance(name, str))
    # setuptools-rust turns this one on by itself.
    uses_pyo3 = "pyo3" in dict(workspaces.dependencies(workspaces.read_manifest(files, folder)))
    return ("pyo3/extension-module",) if uses_pyo3 else ()
