"""Locking and installing a Node project's dependencies."""

import json
import re
from collections.abc import Iterator, Mapping
from importlib.resources import files

from sandboxes import environments, images
from sandboxes.harness import Environment
from sandboxes.recipes.node import dependencies, unfetchable
from sandboxes.recipes.node.dependencies import Declared
from sandboxes.recipes.protocol import LEFT_OUT, Loss, Project
from sandboxes.recipes.python import interpreters

_NATIVE = re.compile(r"""node-gyp|node-addon-api|prebuild-install|[\s"'/](nan|bindings)["@]""")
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


def declared(project: Project) -> Declared:
    return dependencies.declared(project.after, project.date.date())


def resolve(project: Project) -> Environment:
    wanted = declared(project)
    toolchains, read = (f"nodejs={wanted.node}",), dict(wanted.files)
    if not wanted.is_locked:
        given = {**_bundle(read), "date": project.date.isoformat()}
        with environments.built_online(images.BASE.name, toolchains, given, _UNPACK + _RESOLVE) as box:
            read[dependencies.NPM_LOCK] = (box.read(dependencies.NPM_LOCK, 2**26) or b"").decode(errors="replace")
    return Environment(
        image=images.BASE.name,
        toolchains=toolchains,
        # node-gyp is written in Python.
        build_toolchains=(interpreters.USUAL,) if any(map(_NATIVE.search, read.values())) else (),
        lock=_bundle(read),
        script=_UNPACK + wanted.install + _FINISH,
    )


def mended(environment: Environment, log: str) -> Environment | None:
    read, gone = unfetchable.without(json.loads(environment.lock["files.json"]), log)
    lock = {**_bundle(read), LEFT_OUT: " ".join([*environment.lock.get(LEFT_OUT, "").split(), *gone])}
    # pnpm then drops them from its lock, and keeps every other version.
    script = environment.script.replace("pnpm install --frozen-lockfile", "pnpm install --no-frozen-lockfile")
    return environment.model_copy(update={"lock": lock, "script": script}) if gone else None


def alternatives(project: Project, tried: Environment, loss: Loss) -> Iterator[Environment]:
    """Yields other environments in which the commit's tests may be able to judge it."""
    return iter(())


def _bundle(read: Mapping[str, str]) -> dict[str, str]:
    return {"files.json": json.dumps(read, sort_keys=True), "modules.cjs": read_script("modules.cjs")}


def read_script(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
