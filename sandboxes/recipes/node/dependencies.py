"""A Node project's dependencies: which interpreter, which package manager, and the files that they read."""

import json
import re
from collections.abc import Mapping
from datetime import date

from fullbench.util.values import Value
from sandboxes.harness import path_matcher
from sandboxes.recipes.node import layout
from sandboxes.recipes.project_files import dict_at, read_text

# Each with the year in which it came out.
NODES = {"18.20.5": 2022, "20.20.2": 2023, "22.22.3": 2024, "24.16.0": 2025}
DEFAULT_NODE = "22.22.3"
NPM_LOCK = "package-lock.json"

_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "npm-shrinkwrap.json": "npm", NPM_LOCK: "npm"}
_PNPM_FOR_LOCK = {"5": "7.33.7", "6": "8.15.9", "9": "9.15.9"}
_ALSO_READ = ("/.npmrc", "/pnpm-workspace.yaml", "/.pnpmfile.cjs", "/patches/*.patch", "/.yarn/patches/*")
# Scripts are not among them, so none of the project's own runs during an install.
_FIELDS = (
    *("name", "version", "private", "bin", "workspaces", "overrides", "resolutions", "pnpm", "dependenciesMeta"),
    *("dependencies", "devDependencies", "optionalDependencies", "peerDependencies", "peerDependenciesMeta"),
)


class Declared(Value):
    node: str
    # A shell command that installs exactly the lock.
    install: str
    files: dict[str, str]
    is_locked: bool


def read_declared(files: Mapping[str, bytes], day: date) -> Declared:
    wanted, _, version = str(layout.manifest(files).get("packageManager", "")).partition("+")[0].partition("@")
    locks = sorted((name for name in _LOCKS if name in files), key=lambda name: _LOCKS[name] != wanted)[:1]
    manager = _LOCKS[locks[0]] if locks else "npm"
    version = version if manager == wanted and re.fullmatch(r"\d+\.\d+\.\d+", version) else ""
    read = {path: read_text(files, path) for path in (*locks, *filter(path_matcher(_ALSO_READ), files))}
    for path in manifests(files):
        package = layout.manifest(files, path)
        read[path] = json.dumps({name: package[name] for name in _FIELDS if name in package})
    install = _install(manager, version, read[locks[0]] if locks else "")
    return Declared(node=_node(files, day), install=install, files=read, is_locked=bool(locks))


def manifests(files: Mapping[str, bytes]) -> list[str]:
    """The root's, and those that may be its workspaces'."""
    if "workspaces" not in layout.manifest(files) and "pnpm-workspace.yaml" not in files:
        return ["package.json"]
    return layout.all_manifests(files)


def _install(manager: str, version: str, lock: str) -> str:
    if manager == "pnpm":
        form = re.search(r"lockfileVersion: '?(\d)", lock)
        version = version or _PNPM_FOR_LOCK.get(form[1] if form else "", _PNPM_FOR_LOCK["9"])
        return f"fetch pnpm@{version}; pnpm install --frozen-lockfile --ignore-scripts --config.engine-strict=false"
    if manager == "yarn" and "__metadata:" in lock:
        settings = (
            "YARN_NODE_LINKER=node-modules YARN_ENABLE_SCRIPTS=0 YARN_NPM_REGISTRY_SERVER=$NPM_CONFIG_REGISTRY "
            "YARN_HTTP_PROXY=$http_proxy YARN_HTTPS_PROXY=$http_proxy YARN_ENABLE_IMMUTABLE_INSTALLS=0"
        )
        return f"fetch @yarnpkg/cli-dist@{version or '4.9.2'}; {settings} yarn install"
    if manager == "yarn":
        mirrored = 'sed -i "s#https://registry.yarnpkg.com#$NPM_CONFIG_REGISTRY#" yarn.lock'
        return f"fetch yarn@1.22.22; {mirrored}; yarn install --frozen-lockfile --ignore-scripts --ignore-engines"
    return "npm ci --ignore-scripts || npm ci --ignore-scripts --legacy-peer-deps"


def supported_nodes(files: Mapping[str, bytes], day: date) -> list[str]:
    """Returns the versions that `engines` allows and that were out by that day, from oldest to newest."""
    engines = str(dict_at(layout.manifest(files), "engines").get("node", ""))
    # Each even version comes out in April.
    released = [version for version, year in NODES.items() if date(year, 4, 1) <= day]
    return [version for version in released if _allows(engines, int(version.partition(".")[0]))]


def _node(files: Mapping[str, bytes], day: date) -> str:
    majors = {int(version.partition(".")[0]): version for version in NODES}
    pinned = re.match(r"\s*v?(\d+)", read_text(files, ".nvmrc") or read_text(files, ".node-version"))
    if pinned and int(pinned[1]) in majors:
        return majors[int(pinned[1])]
    engines = str(dict_at(layout.manifest(files), "engines").get("node", ""))
    allowed = [version for major, version in majors.items() if _allows(engines, major)] or list(NODES)
    # As long as it will do, one version serves every project, and so one toolchain.
    out = [version for version in allowed if NODES[version] < day.year] or allowed[:1]
    return DEFAULT_NODE if DEFAULT_NODE in out else out[-1]


def _allows(engines: str, major: int) -> bool:
    def holds(sign: str, bound: int) -> bool:
        return {">": major >= bound, ">=": major >= bound, "<": major < bound, "<=": major <= bound}.get(
            sign, major == bound
        )

    ranges = (re.findall(r"([<>]=?|)[\s^~v]{0,20}(\d+)[\w.*]*", choice) for choice in engines.split("||"))
    return any(all(holds(sign, int(bound)) for sign, bound in clauses) for clauses in ranges)
