"""Locks a Node project's dependencies, and writes the script that installs them."""

import json
import operator
import re
from collections.abc import Iterator
from contextlib import suppress

from pydantic import Field

from sandboxes import images
from sandboxes.builds import environments
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Environment
from sandboxes.recipes import dual_install, fallback_interpreters
from sandboxes.recipes.node import dependencies, dependency_changes, layout, unfetchable
from sandboxes.recipes.node.dependencies import TreeDependencies
from sandboxes.recipes.node.runtime import read_program
from sandboxes.recipes.project_files import dict_at
from sandboxes.recipes.protocol import DROPPED_PACKAGES_FILE, FallbackCause, Project
from sandboxes.recipes.python import interpreters

# The files of an environment's lock that hold a tree's manifests and lock, as JSON.
_MAIN_INPUTS = "files.json"
_SECOND_INPUTS = "second-files.json"
_NATIVE_ADDON = re.compile(r"""node-gyp|node-addon-api|prebuild-install|[\s"'/](nan|bindings)["@]""")
# With a larger heap for new objects, npm and compilers spend much less time collecting garbage.
LARGER_HEAP_SCRIPT = "export NODE_OPTIONS=--max-semi-space-size=64"
_UNPACK_SCRIPT = f"""
{LARGER_HEAP_SCRIPT}
export CI=1 NPM_CONFIG_AUDIT=false NPM_CONFIG_FUND=false NPM_CONFIG_UPDATE_NOTIFIER=false PATH=/opt/builder/bin:$PATH
fetch() {{ npm install --global --prefix /opt/builder --ignore-scripts "$1"; }}
cd /opt/env
node /fullbench/modules.cjs unpack
"""
_FINISH_SCRIPT = """
export npm_config_nodedir=/opt/nodejs CPATH=/opt/nodejs/include JOBS=2
export PUPPETEER_SKIP_DOWNLOAD=1 PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD=1 CYPRESS_INSTALL_BINARY=0
node /fullbench/modules.cjs runInstallScripts
node /fullbench/modules.cjs seal
"""
# If the registry keeps its tarballs elsewhere, the lock is put back and installed in the slower way.
_QUICK_INSTALL_SCRIPT = """
node /fullbench/modules.cjs addTarballUrls
if ! {{ {install}; }} >/dev/null 2>&1; then
    node /fullbench/modules.cjs unpack
    {install}
fi
"""
_RESOLVE_SCRIPT = """
node /fullbench/prefetch.cjs >/dev/null 2>&1 || true
resolve="npm install --package-lock-only --prefer-offline --ignore-scripts --omit-lockfile-registry-resolved"
resolve="$resolve --before $(cat /fullbench/date)"
$resolve || $resolve --legacy-peer-deps
cp package-lock.json /out
"""


class DeclaredDependencies(TreeDependencies):
    """What a Node commit's environment is resolved from.

    It holds the dependencies of the tree after the commit. `base` holds the base tree's too, if the base tree cannot
    run without its own.
    """

    # These are left out of the JSON while they are empty, so that stored locks are still found by their digests.
    base: TreeDependencies | None = Field(default=None, exclude_if=operator.not_)
    has_moved_ranges: bool = Field(default=False, exclude_if=operator.not_)


def read_declared(project: Project) -> DeclaredDependencies:
    """Returns the Node version and packages that a commit's environment must provide.

    They are read from the tree after the commit. The base tree's requirements are included too if the commit drops a
    package or moves a version range, since the same environment must serve both trees.
    """
    day = project.date.date()
    has_moved_ranges = dependency_changes.moves_a_range(project)
    needs_base = has_moved_ranges or dependency_changes.drops_a_package(project)
    return DeclaredDependencies(
        **dict(dependencies.read_declared(project.after, day)),
        base=dependencies.read_declared(project.before, day) if needs_base else None,
        has_moved_ranges=has_moved_ranges,
    )


def sharing_key(project: Project) -> TreeDependencies:
    """Returns the value by whose digest a stored lock is looked up.

    It lacks the project's own version, so that the dependencies are not installed again after each release. An earlier
    commit's version does no harm: `modules.cjs seal` replaces each installed copy of the project from that version on.
    """
    declared = read_declared(project)
    base = declared.base and dependencies.without_own_version(declared.base)
    return dependencies.without_own_version(declared).model_copy(update={"base": base})


def resolve(project: Project) -> Environment:
    """Locks a Node project's dependencies, and returns the environment that installs them.

    If the commit moves a version range, the base tree's versions are used, provided that they can be locked.
    Otherwise the versions from after the commit are used.
    """
    declared = read_declared(project)
    if declared.base and declared.has_moved_ranges:
        second = declared if dependency_changes.adds_a_package(project) else None
        with suppress(BuildFailed):
            return _environment(project, declared.node, declared.base, second)
    return _with_versions_of_fix(project, declared)


def drop_unfetchable(environment: Environment, log: str) -> Environment | None:
    """Returns the environment without the packages that its build could not fetch, or None if there are none.

    `log` is the failed build's output. The dropped packages' names are added to DROPPED_PACKAGES_FILE in the lock.
    """
    lock = dict(environment.lock)
    dropped: set[str] = set()
    for name in {_MAIN_INPUTS, _SECOND_INPUTS}.intersection(lock):
        inputs, removed = unfetchable.remove_from(json.loads(lock[name]), log)
        lock[name] = json.dumps(inputs, sort_keys=True)
        dropped.update(removed)
    if not dropped:
        return None
    lock[DROPPED_PACKAGES_FILE] = " ".join([*lock.get(DROPPED_PACKAGES_FILE, "").split(), *sorted(dropped)])
    # pnpm then drops them from its lock, and keeps every other version.
    script = environment.script.replace("pnpm install --frozen-lockfile", "pnpm install --no-frozen-lockfile")
    return environment.model_copy(update={"lock": lock, "script": script})


def alternative_environments(project: Project, tried: Environment, cause: FallbackCause) -> Iterator[Environment]:
    """Yields other environments to validate a commit in, after its tests could not judge it in `tried`.

    The first has the dependency versions from after the commit, if those differ. The rest have other Node versions, and
    are left out if the environment itself failed.
    """
    declared = read_declared(project)
    if declared.has_moved_ranges:
        with suppress(BuildFailed):
            environment = _with_versions_of_fix(project, declared)
            # A private benchmark adds its indexes to each lock, which keeps its builds apart in the cache.
            kept = {
                name: text for name, text in tried.lock.items() if name not in (_SECOND_INPUTS, DROPPED_PACKAGES_FILE)
            }
            environment = environment.model_copy(update={"lock": kept | environment.lock})
            if environment != tried:
                yield environment
    if cause != FallbackCause.ENVIRONMENT_FAILS:
        for node in _alternative_nodes(project, declared.node):
            # Packages with no native addon are the same under every Node, so they are not installed again.
            installed_with = () if tried.build_toolchains else tried.toolchains
            yield tried.model_copy(update={"toolchains": (f"nodejs={node}",), "installed_with": installed_with})


def _alternative_nodes(project: Project, tried: str) -> list[str]:
    supported = dependencies.supported_nodes(project.after, project.date.date())
    mentioned = _nodes_mentioned(fallback_interpreters.changed_lines(project))
    if not dict_at(layout.read_manifest(project.after), "engines").get("node"):
        listed = mentioned | _nodes_mentioned(fallback_interpreters.ci_settings(project))
        supported = [version for version in supported if version in listed]
    return fallback_interpreters.choose_alternatives(supported, mentioned, tried)


def _nodes_mentioned(content: str) -> set[str]:
    """Returns the Node versions that Fullbench offers and whose major numbers appear in a text.

    Only short YAML list items, and lines with the word "node", "version" or "major", are searched.
    """
    lines = re.findall(r"(?im)^.*(?:node|version|major).*$|^[ \t]*- .{2,8}$", content)
    majors = re.findall(r"(?<![\d.])\d\d(?!\d)", "\n".join(lines))
    return {version for version in dependencies.NODES if version.partition(".")[0] in majors}


def _with_versions_of_fix(project: Project, declared: DeclaredDependencies) -> Environment:
    second = declared.base if dependency_changes.drops_a_package(project) else None
    return _environment(project, declared.node, declared, second)


def _environment(project: Project, node: str, main: TreeDependencies, second: TreeDependencies | None) -> Environment:
    """Returns an environment with the packages of the tree `main`, plus any that only the tree `second` has."""
    toolchains = (f"nodejs={node}",)
    lock = {_MAIN_INPUTS: _locked_inputs(project, toolchains, main), "modules.cjs": read_program("modules.cjs")}
    script = _install_script(main)
    if second:
        lock[_SECOND_INPUTS] = _locked_inputs(project, toolchains, second)
        second_script = f"export FULLBENCH_MANIFESTS={_SECOND_INPUTS}{_install_script(second)}"
        script = dual_install.combine_scripts(script, second_script)
    contents = [
        content for name in (_MAIN_INPUTS, _SECOND_INPUTS) for content in json.loads(lock.get(name, "{}")).values()
    ]
    return Environment(
        image=images.BASE_IMAGE.name,
        toolchains=toolchains,
        # node-gyp is written in Python.
        build_toolchains=(interpreters.DEFAULT_TOOLCHAIN,) if any(map(_NATIVE_ADDON.search, contents)) else (),
        lock=lock,
        script=script,
    )


def _install_script(tree: TreeDependencies) -> str:
    install = tree.install if tree.is_locked else _QUICK_INSTALL_SCRIPT.format(install=tree.install)
    return _UNPACK_SCRIPT + install + _FINISH_SCRIPT


def _locked_inputs(project: Project, toolchains: tuple[str, ...], tree: TreeDependencies) -> str:
    """Returns one tree's manifests and lock file, as a JSON object of texts by path.

    If the tree has no lock file, npm is run in a sandbox with a network to make one as of the commit's date.
    """
    inputs = dict(tree.files)
    if not tree.is_locked:
        files = {
            _MAIN_INPUTS: json.dumps(inputs),
            "modules.cjs": read_program("modules.cjs"),
            "prefetch.cjs": read_program("prefetch.cjs"),
            "date": project.date.isoformat(),
        }
        script = _UNPACK_SCRIPT + _RESOLVE_SCRIPT
        with environments.run_online_build(images.BASE_IMAGE.name, toolchains, files, script) as sandbox:
            inputs[dependencies.NPM_LOCK] = (sandbox.read(dependencies.NPM_LOCK, 2**26) or b"").decode(errors="replace")
    return json.dumps(inputs, sort_keys=True)
