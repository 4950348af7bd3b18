"""Locking and installing a Node project's dependencies."""

import json
import operator
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files

from pydantic import Field

from sandboxes import images
from sandboxes.builds import environments
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Environment
from sandboxes.recipes import dual_install, interpreter_versions
from sandboxes.recipes.node import dependencies, dependency_changes, layout, unfetchable
from sandboxes.recipes.node.dependencies import Declared
from sandboxes.recipes.project_files import dict_at
from sandboxes.recipes.protocol import LEFT_OUT, Loss, Project
from sandboxes.recipes.python import interpreters

_NATIVE = re.compile(r"""node-gyp|node-addon-api|prebuild-install|[\s"'/](nan|bindings)["@]""")
_MAIN, _SECOND = "files.json", "second-files.json"
_UNPACK = """
export CI=1 NPM_CONFIG_AUDIT=false NPM_CONFIG_FUND=false NPM_CONFIG_UPDATE_NOTIFIER=false PATH=/opt/builder/bin:$PATH
fetch() { npm install --global --prefix /opt/builder --ignore-scripts "$1"; }
cd /opt/env
node /fullbench/modules.cjs unpack
"""
_FINISH = """
export npm_config_nodedir=/opt/nodejs CPATH=/opt/nodejs/include JOBS=2
export PUPPETEER_SKIP_DOWNLOAD=1 PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD=1 CYPRESS_INSTALL_BINARY=0
node /fullbench/modules.cjs runInstallScripts
node /fullbench/modules.cjs seal
"""
_RESOLVE = """
resolve="npm install --package-lock-only --ignore-scripts --omit-lockfile-registry-resolved"
resolve="$resolve --before $(cat /fullbench/date)"
$resolve || $resolve --legacy-peer-deps
cp package-lock.json /out
"""


class DeclaredByBoth(Declared):
    """What the fix declares, and what the base tree does where the fix's dependencies would not serve it."""

    # It is left out of the JSON while it is empty, so that stored locks are still found by their digests.
    base: Declared | None = Field(default=None, exclude_if=operator.not_)
    has_moved_ranges: bool = Field(default=False, exclude_if=operator.not_)


def declared(project: Project) -> DeclaredByBoth:
    day = project.date.date()
    has_moved_ranges = dependency_changes.moves_a_range(project)
    needs_base = has_moved_ranges or dependency_changes.drops_a_package(project)
    return DeclaredByBoth(
        **dict(dependencies.read_declared(project.after, day)),
        base=dependencies.read_declared(project.before, day) if needs_base else None,
        has_moved_ranges=has_moved_ranges,
    )


def resolve(project: Project) -> Environment:
    """Where the two trees want different versions of a package, the base tree's is tried first."""
    wanted = declared(project)
    if wanted.base and wanted.has_moved_ranges:
        with suppress(BuildFailed):
            return _environment(
                project, wanted.node, wanted.base, wanted if dependency_changes.adds_a_package(project) else None
            )
    return _with_versions_of_fix(project, wanted)


def mended(environment: Environment, log: str) -> Environment | None:
    lock, gone = dict(environment.lock), set()
    for name in {_MAIN, _SECOND}.intersection(lock):
        read, removed = unfetchable.without(json.loads(lock[name]), log)
        lock[name] = json.dumps(read, sort_keys=True)
        gone.update(removed)
    lock[LEFT_OUT] = " ".join([*environment.lock.get(LEFT_OUT, "").split(), *sorted(gone)])
    # pnpm then drops them from its lock, and keeps every other version.
    script = environment.script.replace("pnpm install --frozen-lockfile", "pnpm install --no-frozen-lockfile")
    return environment.model_copy(update={"lock": lock, "script": script}) if gone else None


def alternatives(project: Project, tried: Environment, loss: Loss) -> Iterator[Environment]:
    """Yields other environments in which the commit's tests may be able to judge it."""
    wanted = declared(project)
    if wanted.has_moved_ranges:
        with suppress(BuildFailed):
            other = _with_versions_of_fix(project, wanted)
            # A private benchmark adds its indexes to each lock, which keeps its builds apart in the cache.
            scope = {name: value for name, value in tried.lock.items() if name not in (_SECOND, LEFT_OUT)}
            if (other := other.model_copy(update={"lock": scope | other.lock})) != tried:
                yield other
    if loss != "unbuilt":
        for node in _other_nodes(project, wanted.node):
            yield tried.model_copy(update={"toolchains": (f"nodejs={node}",)})


def _other_nodes(project: Project, tried: str) -> list[str]:
    supported = dependencies.supported_nodes(project.after, project.date.date())
    named = _nodes_named_in(interpreter_versions.changed_lines(project))
    if not dict_at(layout.manifest(project.after), "engines").get("node"):
        listed = named | _nodes_named_in(interpreter_versions.workflows(project))
        supported = [version for version in supported if version in listed]
    return interpreter_versions.to_try(supported, named, tried)


def _nodes_named_in(content: str) -> set[str]:
    """Returns the versions whose numbers are on a line that speaks of Node or a version, or are items of a list."""
    lines = re.findall(r"(?im)^.*(?:node|version|major).*$|^[ \t]*- .{2,8}$", content)
    majors = re.findall(r"(?<![\d.])\d\d(?!\d)", "\n".join(lines))
    return {version for version in dependencies.NODES if version.partition(".")[0] in majors}


def _with_versions_of_fix(project: Project, wanted: DeclaredByBoth) -> Environment:
    return _environment(
        project, wanted.node, wanted, wanted.base if dependency_changes.drops_a_package(project) else None
    )


def _environment(project: Project, node: str, main: Declared, second: Declared | None) -> Environment:
    """Returns the environment with the main tree's packages, and those of the second that the main one lacks."""
    toolchains = (f"nodejs={node}",)
    lock = {_MAIN: _locked(project, toolchains, main), "modules.cjs": read_script("modules.cjs")}
    script = _UNPACK + main.install + _FINISH
    if second:
        lock[_SECOND] = _locked(project, toolchains, second)
        script = dual_install.script(script, f"export FULLBENCH_MANIFESTS={_SECOND}{_UNPACK}{second.install}{_FINISH}")
    read = [content for name in (_MAIN, _SECOND) for content in json.loads(lock.get(name, "{}")).values()]
    return Environment(
        image=images.BASE_IMAGE.name,
        toolchains=toolchains,
        # node-gyp is written in Python.
        build_toolchains=(interpreters.DEFAULT_TOOLCHAIN,) if any(map(_NATIVE.search, read)) else (),
        lock=lock,
        script=script,
    )


def _locked(project: Project, toolchains: tuple[str, ...], wanted: Declared) -> str:
    """Returns one tree's manifests and lock as JSON. If it has no lock, npm makes one as of the commit's date."""
    read = dict(wanted.files)
    if not wanted.is_locked:
        given = {_MAIN: json.dumps(read), "modules.cjs": read_script("modules.cjs"), "date": project.date.isoformat()}
        with environments.run_online_build(images.BASE_IMAGE.name, toolchains, given, _UNPACK + _RESOLVE) as box:
            read[dependencies.NPM_LOCK] = (box.read(dependencies.NPM_LOCK, 2**26) or b"").decode(errors="replace")
    return json.dumps(read, sort_keys=True)


def read_script(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
