"""Reads what one tree of a Node project requires: a Node version, a package manager, and the files that it reads."""

import json
import re
from collections.abc import Mapping
from datetime import date

from fullbench.util.values import Value
from sandboxes.harness import path_matcher
from sandboxes.recipes.node import layout
from sandboxes.recipes.project_files import dict_at, read_text

# Each version with its release year.
NODES = {"18.20.5": 2022, "20.20.2": 2023, "22.22.3": 2024, "24.16.0": 2025}
DEFAULT_NODE = "22.22.3"
NPM_LOCK = "package-lock.json"

_NPM_SHRINKWRAP = "npm-shrinkwrap.json"
_MANAGER_BY_LOCK = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", _NPM_SHRINKWRAP: "npm", NPM_LOCK: "npm"}
_PNPM_BY_LOCK_FORMAT = {"5": "7.33.7", "6": "8.15.9", "9": "9.15.9"}
_MANAGER_FILES = ("/.npmrc", "/pnpm-workspace.yaml", "/.pnpmfile.cjs", "/patches/*.patch", "/.yarn/patches/*")
# The fields of a manifest that are kept. `scripts` is not one, so none of the project's code runs during an install.
_MANIFEST_FIELDS = (
    *("name", "version", "private", "bin", "workspaces", "overrides", "resolutions", "pnpm", "dependenciesMeta"),
    *("dependencies", "devDependencies", "optionalDependencies", "peerDependencies", "peerDependenciesMeta"),
)


class TreeDependencies(Value):
    """The Node version and the packages that one tree requires, and the command that installs them."""

    node: str
    # A shell command that installs exactly the lock.
    install: str
    # The manifests, the lock and the package manager's settings, by path.
    files: dict[str, str]
    is_locked: bool


def read_declared(files: Mapping[str, bytes], day: date) -> TreeDependencies:
    """Returns the Node version, install command, manifests, lock and package manager settings of one tree.

    The manifests keep only the fields that installing needs, so they have no scripts. `day` is the commit's date,
    which guides the choice of Node version.
    """
    # Such as "pnpm@9.1.0+sha512.abc".
    package_manager = str(layout.read_manifest(files).get("packageManager", ""))
    named_manager, _, version = package_manager.partition("+")[0].partition("@")
    locks = [name for name in _MANAGER_BY_LOCK if name in files]
    lock = min(locks, key=lambda name: _MANAGER_BY_LOCK[name] != named_manager, default="")
    manager = _MANAGER_BY_LOCK.get(lock, "npm")
    if manager != named_manager or not re.fullmatch(r"\d+\.\d+\.\d+", version):
        version = ""

    inputs = {lock: read_text(files, lock)} if lock else {}
    inputs |= {path: read_text(files, path) for path in filter(path_matcher(_MANAGER_FILES), files)}
    for path in workspace_manifests(files):
        manifest = layout.read_manifest(files, path)
        inputs[path] = json.dumps({name: manifest[name] for name in _MANIFEST_FIELDS if name in manifest})
    return TreeDependencies(
        node=_choose_node(files, day),
        install=_install_command(manager, version, inputs.get(lock, "")),
        files=inputs,
        is_locked=bool(lock),
    )


def without_own_version(tree: TreeDependencies) -> TreeDependencies:
    """Returns a tree's dependencies without the project's own version, which its manifest and npm's lock state."""
    files = dict(tree.files)
    for path in files.keys() & {"package.json", _NPM_SHRINKWRAP, NPM_LOCK}:
        if content := layout.read_manifest({path: files[path].encode()}, path):
            content.pop("version", None)
            dict_at(content, "packages", "").pop("version", None)
            files[path] = json.dumps(content)
    return tree.model_copy(update={"files": files})


def workspace_manifests(files: Mapping[str, bytes]) -> list[str]:
    """Returns the path of the root package.json, and in a monorepo the paths of all the others."""
    if "workspaces" not in layout.read_manifest(files) and "pnpm-workspace.yaml" not in files:
        return ["package.json"]
    return layout.all_manifests(files)


def supported_nodes(files: Mapping[str, bytes], day: date) -> list[str]:
    """Returns the Node versions that package.json's `engines` allows and that were released by `day`, oldest first."""
    # Each even version comes out in April.
    return [version for version in _allowed_nodes(files) if date(NODES[version], 4, 1) <= day]


def _install_command(manager: str, version: str, lock: str) -> str:
    """Returns the shell command with which npm, pnpm or yarn installs a project's locked dependencies.

    `lock` is the lock file's text, and `version` is the package manager's version, or empty for a default. The
    command runs no package's scripts. It may call the shell function `fetch`, which the caller must define, to
    download the package manager.
    """
    if manager == "pnpm":
        lock_format = re.search(r"lockfileVersion: '?(\d)", lock)
        version = version or _PNPM_BY_LOCK_FORMAT.get(lock_format[1] if lock_format else "", _PNPM_BY_LOCK_FORMAT["9"])
        return f"fetch pnpm@{version}; pnpm install --frozen-lockfile --ignore-scripts --config.engine-strict=false"
    if manager == "yarn" and "__metadata:" in lock:
        settings = (
            "YARN_NODE_LINKER=node-modules YARN_ENABLE_SCRIPTS=0 YARN_NPM_REGISTRY_SERVER=$NPM_CONFIG_REGISTRY "
            "YARN_HTTP_PROXY=$http_proxy YARN_HTTPS_PROXY=$http_proxy YARN_ENABLE_IMMUTABLE_INSTALLS=0"
        )
        return f"fetch @yarnpkg/cli-dist@{version or '4.9.2'}; {settings} yarn install"
    if manager == "yarn":
        use_mirror = 'sed -i "s#https://registry.yarnpkg.com#$NPM_CONFIG_REGISTRY#" yarn.lock'
        return f"fetch yarn@1.22.22; {use_mirror}; yarn install --frozen-lockfile --ignore-scripts --ignore-engines"
    return "npm ci --ignore-scripts || npm ci --ignore-scripts --legacy-peer-deps"


def _choose_node(files: Mapping[str, bytes], day: date) -> str:
    """Returns the Node version to use for a tree: the one pinned in .nvmrc or .node-version, if Fullbench offers it.

    Otherwise it is DEFAULT_NODE, so that projects share a toolchain, provided that the project allows it and it was
    released before the year of `day`. Failing that, it is the newest such version, or else the oldest allowed.
    """
    pinned = re.match(r"\s*v?(\d+)", read_text(files, ".nvmrc") or read_text(files, ".node-version"))
    for version in NODES:
        if pinned and _major(version) == int(pinned[1]):
            return version
    allowed = _allowed_nodes(files) or list(NODES)
    released = [version for version in allowed if NODES[version] < day.year] or allowed[:1]
    return DEFAULT_NODE if DEFAULT_NODE in released else released[-1]


def _allowed_nodes(files: Mapping[str, bytes]) -> list[str]:
    engines = str(dict_at(layout.read_manifest(files), "engines").get("node", ""))
    return [version for version in NODES if _range_allows(engines, _major(version))]


def _range_allows(version_range: str, major: int) -> bool:
    """Tells whether a semver range allows some release of a major version."""

    def holds(operator: str, bound: int) -> bool:
        results = {">": major >= bound, ">=": major >= bound, "<": major < bound, "<=": major <= bound}
        return results.get(operator, major == bound)

    alternatives = (re.findall(r"([<>]=?|)[\s^~v]{0,20}(\d+)[\w.*]*", part) for part in version_range.split("||"))
    return any(all(holds(operator, int(bound)) for operator, bound in clauses) for clauses in alternatives)


def _major(version: str) -> int:
    return int(version.partition(".")[0])
