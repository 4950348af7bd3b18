"""Describes a Go project's environment. go.mod and go.sum are already a lock, so nothing has to be resolved."""

import json
import re
import shlex
from collections.abc import Collection, Iterable
from typing import Any

from fullbench.util.values import Value
from sandboxes import images
from sandboxes.harness import Environment
from sandboxes.recipes import runner_support
from sandboxes.recipes.go import go_mod, releases, runtime
from sandboxes.recipes.go.modules import Modules, join
from sandboxes.recipes.go.runtime.go_command import ModulePlan
from sandboxes.recipes.project_files import read_resource, read_text
from sandboxes.recipes.protocol import DROPPED_PACKAGES_FILE, FileKind, Project
from sandboxes.recipes.python import interpreters

# What the build cache's keys depend on must be the same wherever go runs, or it would compile everything again.
GO_VARIABLES = {
    "CC": "gcc",
    "CXX": "g++",
    "CGO_ENABLED": "1",
    # On a large host, a compiler for each core would pass the sandbox's limits on memory and processes.
    "GOMAXPROCS": "4",
    "GOMODCACHE": "/opt/env/modules",
    "GOSUMDB": "off",
    "GOTOOLCHAIN": "local",
}
_INSTALL_VARIABLES = {**GO_VARIABLES, "GOCACHE": "/opt/env/build-cache", "GOFLAGS": "-modcacherw"}
_RELEASE_FILE = "release.txt"
_IMPORT_PATH = re.compile(r"[\w~][\w~-]*\.[\w.~/+-]+", re.ASCII)


class Declared(Value):
    """A project's go.mod, go.sum and go.work files, with the modules to download for each."""

    # By folder.
    modules: dict[str, dict[str, Any]]
    # For the tree "after", and for "before" if it differs: its `files` by path, and its `downloads` by module folder.
    trees: dict[str, dict[str, Any]]


def read_declared(project: Project) -> Declared:
    """Returns what decides the content of a project's environment. Raises BuildFailed if it has no module.

    Its imports are left out. They decide only which of the installed packages are compiled ahead.
    """
    modules = Modules(project)
    plans = {folder: modules.plan(folder) for folder in modules.used}
    before, after = (_describe_tree(modules, plans, side) for side in ("before", "after"))
    return Declared(
        modules={folder: dict(plan) for folder, plan in plans.items()},
        trees={"after": after} if before == after else {"before": before, "after": after},
    )


def resolve(project: Project) -> Environment:
    """Returns the environment of a commit, which has the modules of the trees both before and after it."""
    modules = Modules(project)
    declared = read_declared(project)
    lock = {
        **runner_support.program_files(runtime.__name__, "install.py", "go_command.py", "index_relay.py"),
        "go.sh": read_resource(runtime.__name__, "go.sh"),
        "modules.json": _to_json(declared.modules),
        "trees.json": _to_json(declared.trees),
        "imports.json": _to_json({folder: _foreign_imports(modules, folder) for folder in modules.tested}),
        "variables.json": _to_json(_INSTALL_VARIABLES),
    }
    return _environment(lock, releases.choose_release(modules.version_files(), project.date.date()))


def other_releases(project: Project, environment: Environment) -> list[Environment]:
    """Returns the same environment on each other release of Go that is worth trying."""
    minimum = releases.minimum_version(Modules(project).version_files())
    others = releases.alternative_releases(minimum, project.date.date(), environment.lock[_RELEASE_FILE])
    return [_environment(environment.lock, release) for release in others]


def drop_unfetchable(environment: Environment, log: str) -> Environment | None:
    """Returns the environment without the modules that its failed build could not download, if there are any.

    A go.mod requires the modules of every system and of every tool, so the tests may well not need one.
    """
    missing = set(
        re.findall(r"(?m)^error: could not fetch ([^\s@]+@\S+): (?!.*(?:checksum mismatch|401 Unauthorized))", log)
    )
    dropped = set(filter(None, environment.lock.get(DROPPED_PACKAGES_FILE, "").split(", ")))
    if missing <= dropped:
        return None
    lock = environment.lock | {DROPPED_PACKAGES_FILE: ", ".join(sorted(dropped | missing))}
    return environment.model_copy(update={"lock": lock})


def modules_of_code(modules: Modules, folder: str) -> list[str]:
    """Returns the paths of the required modules that a module's code imports, as opposed to only its tests."""
    required = {path for side in modules.both_sides(folder) for path in side.requires}
    return sorted(providers(modules.imports(folder, (FileKind.CODE,)), required))


def providers(imports: Iterable[str], module_paths: Collection[str]) -> set[str]:
    """Returns those of `module_paths` that provide one of these imports. The longest path that fits provides it."""
    found = set()
    for path in imports:
        while path and path not in module_paths:
            path = path.rpartition("/")[0]
        found.add(path)
    return found - {""}


def _environment(lock: dict[str, str], release: str) -> Environment:
    fetched_release = "" if release in releases.CONDA_RELEASES else release
    return Environment(
        image=images.BASE_IMAGE.name,
        toolchains=(releases.toolchain_of(release), interpreters.DEFAULT_TOOLCHAIN),
        build_toolchains=(),
        lock=lock | {_RELEASE_FILE: release},
        script=shlex.join(runner_support.program_command("install.py", fetched_release)),
    )


def _describe_tree(modules: Modules, plans: dict[str, ModulePlan], side: str) -> dict[str, Any]:
    """Returns the module files of the tree "before" or "after", and the modules to download for each tested one."""
    tree = modules.trees[side]
    go_mods = {folder: plan["before"] if side == "before" else plan["after"] for folder, plan in plans.items()}
    go_mods = {folder: text for folder, text in go_mods.items() if text}
    workspaces = {plan["workspace"] for plan in plans.values()} - {""}
    others = [*(join(folder, "go.sum") for folder in go_mods), *workspaces, *(f"{path}.sum" for path in workspaces)]
    files = {path: read_text(tree, path) for path in others if path in tree}
    files |= {join(folder, "go.mod"): text for folder, text in go_mods.items()}
    # Tests always run with upstream's go.work, so a tree that had none gets that one.
    files |= {path: read_text(modules.project.after, path) for path in workspaces if path not in tree}
    if any(path not in tree for path in workspaces):
        files = {join(folder, "go.mod"): plan["after"] for folder, plan in plans.items()} | files
    downloads = {}
    for folder in go_mods:
        if plans[folder]["is_tested"] and not plans[folder]["is_vendored"]:
            workspace = plans[folder]["workspace"]
            members = [name for name in go_mods if workspace and plans[name]["workspace"] == workspace] or [folder]
            needed = (_needed_modules(go_mods[name], files.get(join(name, "go.sum"), "")) for name in members)
            downloads[folder] = sorted(set().union(*needed))
    return {"files": files, "downloads": downloads}


def _needed_modules(go_mod_text: str, go_sum_text: str) -> set[str]:
    """Returns the paths of the modules whose source may be needed to build and test a module."""
    parsed = go_mod.parse(go_mod_text)
    paths = set(parsed.requires)
    # An older go.mod does not list what its dependencies import, but its go.sum has a line for each such source.
    if releases.parse_version(parsed.go) < (1, 17):
        paths.update(re.findall(r"(?m)^(\S+) v[^\s/]+ h1:", go_sum_text))
        if not go_sum_text and paths:
            return {"all"}
    return {path for path in paths - {parsed.module} if not path.startswith("-")}


def _foreign_imports(modules: Modules, folder: str) -> list[str]:
    """Returns the packages from outside the repository that a module imports, itself or through its neighbours."""
    imports = modules.imports(folder)
    required = {path for side in modules.both_sides(folder) for path in side.requires}
    known = required | modules.own_paths.keys()
    for neighbour in {modules.own_paths.get(path) for path in providers(imports, known)}.intersection(modules.used):
        if neighbour and neighbour != folder:
            imports |= modules.imports(neighbour, (FileKind.CODE,))
    # The name of a package that the fix adds must not be in the lock.
    local = {path for path, name in modules.own_paths.items() if name in modules.used}
    return sorted(
        path for path in imports if _IMPORT_PATH.fullmatch(path) and local.isdisjoint(providers([path], known))
    )


def _to_json(value: object) -> str:
    return json.dumps(value, sort_keys=True, indent=1)
