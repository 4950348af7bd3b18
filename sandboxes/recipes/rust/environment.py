"""Locks a Rust project's crates, and writes the script that downloads and compiles them."""

import json
import posixpath
import shlex
from collections.abc import Iterator, Mapping

from fullbench.util.values import Value
from sandboxes import images
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Environment
from sandboxes.recipes import runner_support
from sandboxes.recipes.cargo import crates, toolchain, workspaces
from sandboxes.recipes.cargo.crates import Skeleton
from sandboxes.recipes.project_files import read_resource
from sandboxes.recipes.protocol import Project
from sandboxes.recipes.python import interpreters
from sandboxes.recipes.rust import features, layout, packages, runtime
from sandboxes.recipes.rust.runtime.targets import package_options

_CARGO_DIR = "/opt/env/cargo"
_FINISH_SCRIPT = f"""
# Cargo keeps a record of the crates and the packages that it has built.
find {_CARGO_DIR}/home -mindepth 1 ! -name config.toml -delete
install -D -m 755 /fullbench/cargo.sh /opt/env/bin/cargo
"""


class DeclaredDependencies(Value):
    """What a Rust commit's environment is resolved from. A stored lock is looked up by the digest of this value."""

    toolchain: str
    variables: dict[str, str]
    # The workspaces after the commit, and then those before it that differ.
    skeletons: tuple[Skeleton, ...]


def read_declared(project: Project) -> DeclaredDependencies:
    """Returns the compiler and the crates that a commit's two trees need. Raises BuildFailed if there is no package."""
    skeletons: list[Skeleton] = []
    for files in (project.after, project.before):
        for index, workspace in enumerate(packages.find_workspaces(files)):
            skeleton = crates.read_skeleton(files, workspace.folder, is_required=index == 0)
            skeletons += [] if skeleton in skeletons else [skeleton]
    return DeclaredDependencies(
        toolchain=toolchain.choose_toolchain(project.after, main_folder(project.after)),
        variables=cargo_variables(project),
        skeletons=tuple(skeletons),
    )


def main_folder(files: Mapping[str, bytes]) -> str:
    """Returns the folder of a tree's outermost workspace. Raises BuildFailed if it has none."""
    if found := packages.find_workspaces(files):
        return found[0].folder
    raise BuildFailed("error: the project has no valid Cargo.toml that defines a package.")


def cargo_variables(project: Project) -> dict[str, str]:
    """Returns the variables under which the environment's crates are compiled, and so can be reused."""
    variables = {"CARGO_HOME": f"{_CARGO_DIR}/home", "CARGO_TARGET_DIR": "/work/target"}
    return variables | toolchain.build_variables(project.after, main_folder(project.after))


def resolve(project: Project) -> Environment:
    """Locks the crates of both of a commit's trees as of its date, and returns the environment that has them."""
    declared = read_declared(project)
    toolchains = (declared.toolchain, interpreters.DEFAULT_TOOLCHAIN)
    locked = crates.lock_crates(declared.skeletons, toolchains, project.date)
    plans = [
        {"has_lock": _has_own_lock(skeleton, declared), "commands": list(_builds(skeleton))} for skeleton in locked
    ]
    lock = crates.vendor_files(locked) | {
        "precompile.json": json.dumps(plans),
        "precompile.py": read_resource(runtime.__name__, "precompile.py"),
        "cargo.sh": read_resource(runtime.__name__, "cargo.sh"),
    }
    assignments = [f"{name}={value}" for name, value in declared.variables.items()]
    precompile = shlex.join(["env", *assignments, *runner_support.program_command("precompile.py")])
    script = "\n".join([crates.vendor_script(_CARGO_DIR), precompile, _FINISH_SCRIPT])
    return Environment(
        image=images.BASE_IMAGE.name, toolchains=toolchains, build_toolchains=(), lock=lock, script=script
    )


def with_toolchain_of_day(project: Project, tried: Environment) -> Environment:
    """Returns an environment with the compiler that was current when the commit was made."""
    rust = toolchain.toolchain_of_day(project.after, project.date.date(), main_folder(project.after))
    toolchains = tuple(rust if name.startswith("rust=") else name for name in tried.toolchains)
    return tried.model_copy(update={"toolchains": toolchains})


def _has_own_lock(locked: Skeleton, declared: DeclaredDependencies) -> bool:
    """Tells whether the project commits a Cargo.lock for a workspace."""
    path = posixpath.join(locked.folder, workspaces.LOCK_FILE)
    return any(path in skeleton.files for skeleton in declared.skeletons)


def _builds(skeleton: Skeleton) -> Iterator[list[str]]:
    """Yields the arguments of each Cargo command whose crates are compiled in advance, the most needed first.

    A crate is compiled once for each set of features that these commands ask of it.
    """
    files = {path: text.encode() for path, text in skeleton.files.items()}
    members = {name: own.folder for name, own in skeleton.packages.items() if not layout.is_auxiliary(own.folder)}
    yield ["test", "--no-run"]
    for name, folder in members.items():
        yield ["test", "--no-run", *package_options(folder, name, ())]
    yield ["build"]
    for name, folder in members.items():
        if broad := features.broad_features(workspaces.read_manifest(files, folder)):
            yield ["test", "--no-run", *package_options(folder, name, broad)]
