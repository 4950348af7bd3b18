"""Locks the packages of a client or an MCP server, and installs them in a build sandbox as a cached layer.

The layer has its own interpreter, and is mounted apart from the task's, so neither can shadow the other:

    commands/       what `LAUNCH_SCRIPT` looks in first
    files/          a manifest's `path` or `url`
    venv/           Python packages
    node_modules/   npm packages
"""

import json
import operator
from pathlib import Path
from typing import Literal

from pydantic import Field

from fullbench.host import caches, storage
from fullbench.util.notices import notice
from fullbench.util.values import Value, digest_of
from sandboxes.backends import architecture, open_sandbox
from sandboxes.builds import environments, toolchains
from sandboxes.builds.errors import BUILD_LIMITS, BuildFailed
from sandboxes.clients.protocol import CLIENT_DIR
from sandboxes.protocol import Command, SandboxPlan

PYTHON = "python=3.12.15"
NODE = "nodejs=22.22.3"
_UV = "uv=0.12.21"
_PYTHON_DIR = f"{CLIENT_DIR}-python"
_NODE_DIR = f"{CLIENT_DIR}-nodejs"
_MAX_LOCK_BYTES = 2**23

NOT_FOUND_EXIT_CODE = 127
# Starts the program named in $1 from the layer that is mounted at $0, or else from the task's PATH.
LAUNCH_SCRIPT = f"""
found=$(PATH="$0/commands:$0/files:$0/files/bin" command -v -- "$1" || command -v -- "$1") || {{
    others=$(ls "$0/commands" "$0/files" 2>&- | grep -v : | xargs)
    echo "There is no command named $1. The package has these: $others" >&2
    exit {NOT_FOUND_EXIT_CODE}
}}
shift
exec "$found" "$@"
"""

_LOCK_PYPI_SCRIPT = """
uv pip compile -q /fullbench/wanted.txt -o /out/lock --python /opt/python/bin/python --no-header --no-annotate
"""
_LOCK_NPM_SCRIPT = """
cp /fullbench/package.json .
npm install --package-lock-only --ignore-scripts --omit-lockfile-registry-resolved --no-audit --no-fund
cp package-lock.json /out/lock
"""
_ADD_COMMAND = """
cd /opt/env
mkdir commands
add() { printf '#!/bin/sh\\nexec %s "$@"\\n' "$2" >"commands/$1"; chmod +x "commands/$1"; }
"""
# With -Es, the task's PYTHONPATH cannot put the project in place of one of the client's own packages.
_INSTALL_PYPI_SCRIPT = f"""
export PYC_INVALIDATION_MODE=UNCHECKED_HASH
uv venv -q --python /opt/python/bin/python venv
uv pip install -q --python venv/bin/python --no-deps --compile-bytecode --link-mode copy -r /fullbench/pypi.lock
for script in $(grep -lI '^#!/opt/env/venv/bin/python' venv/bin/*); do
    add "${{script##*/}}" "$MOUNT/venv/bin/python -Es $MOUNT/$script"
done
add python "$MOUNT/venv/bin/python -Es"
add python3 "$MOUNT/venv/bin/python -Es"
ln -sf {_PYTHON_DIR}/bin/python venv/bin/python
sed -i 's|/opt/python|{_PYTHON_DIR}|' venv/pyvenv.cfg
"""
_INSTALL_NPM_SCRIPT = f"""
if [ -s /fullbench/npm.lock ]; then
    cp /fullbench/package.json .
    cp /fullbench/npm.lock package-lock.json
    npm_config_nodedir=/opt/nodejs npm ci --no-audit --no-fund
fi
for script in $(find node_modules/.bin/ -type l 2>&-); do
    interpreter=$(head -c 80 "$script" | head -1 | grep -qa '^#!.*node' && echo {_NODE_DIR}/bin/node || true)
    add "${{script##*/}}" "$interpreter $MOUNT/$script"
done
add node {_NODE_DIR}/bin/node
"""
_UNPACK_SCRIPTS = {
    "tar": "tar -xf /opt/archive/file",
    "zip": "/opt/python/bin/python -m zipfile -e /opt/archive/file . && chmod -R +x .",
    "program": 'install -m 755 /opt/archive/file "$1"',
}


class Archive(Value):
    """A stored file that holds a client's own files."""

    digest: str
    kind: Literal["tar", "zip", "program"]
    # For a program, the name to give it.
    name: str = ""


class Package(Value):
    """All that is installed for a client or an MCP server. Equal packages share one layer."""

    # The interpreters' toolchains.
    runtimes: tuple[str, ...] = ()
    pypi: tuple[str, ...] = ()
    npm: tuple[str, ...] = ()
    # The exact versions of those and their dependencies. If one is empty, they are chosen when it is installed.
    pypi_lock: str = ""
    npm_lock: str = ""
    archive: Archive | None = Field(default=None, exclude_if=operator.not_)

    @property
    def mount_point(self) -> str:
        return f"{CLIENT_DIR}-{digest_of(self)[:12]}"

    def launch(self, argv: list[str]) -> list[str]:
        """Returns the command line that starts one of the package's programs. A script gets its interpreter."""
        if PYTHON in self.runtimes and argv[0].endswith(".py"):
            argv = ["python", self._locate(argv[0]), *argv[1:]]
        elif NODE in self.runtimes and argv[0].endswith((".js", ".mjs", ".cjs")):
            argv = ["node", self._locate(argv[0]), *argv[1:]]
        return [
            "sh",
            "-c",
            LAUNCH_SCRIPT,
            self.mount_point,
            self._locate(argv[0]) if "/" in argv[0] else argv[0],
            *argv[1:],
        ]

    def _locate(self, path: str) -> str:
        """Returns a relative path as one in the package's own files, if it has any."""
        return f"{self.mount_point}/files/{path}" if self.archive and not path.startswith("/") else path


def lock(package: Package) -> Package:
    """Returns the package with the exact versions that it resolves to now. Raises BuildFailed if there are none."""
    locks = {}
    if package.pypi and not package.pypi_lock:
        locks["pypi_lock"] = _resolve([PYTHON, _UV], {"wanted.txt": "\n".join(package.pypi)}, _LOCK_PYPI_SCRIPT)
    if package.npm and not package.npm_lock:
        locks["npm_lock"] = _resolve([NODE], {"package.json": _package_json(package)}, _LOCK_NPM_SCRIPT)
    return package.model_copy(update=locks)


def layers(package: Package, title: str) -> dict[str, Path]:
    """Returns the layers of a package and its interpreters by mount point, and installs them if they are not cached.

    Raises BuildFailed if the package cannot be installed.
    """
    key = f"{digest_of([package.as_json(), _install_script(package)])[:32]}-{architecture()}"
    layer = caches.get_or_build("clients", key, lambda entry: _install(package, title, entry))
    runtimes = toolchains.layers(package.runtimes)
    return {package.mount_point: layer} | {
        mount_point.replace("/opt/", f"{CLIENT_DIR}-"): path for mount_point, path in runtimes.items()
    }


def _resolve(tools: list[str], files: dict[str, str], script: str) -> str:
    with environments.run_online_build("base", tools, files, script) as sandbox:
        return (sandbox.read("lock", _MAX_LOCK_BYTES) or b"").decode(errors="replace")


def _package_json(package: Package) -> str:
    dependencies = {}
    for spec in package.npm:
        name, _, version = spec[1:].partition("@")
        dependencies[spec[0] + name] = version or "*"
    return json.dumps({"name": "client", "dependencies": dependencies})


def _install_script(package: Package) -> str:
    scripts = {PYTHON: _INSTALL_PYPI_SCRIPT, NODE: _INSTALL_NPM_SCRIPT}
    return "".join([f"MOUNT={package.mount_point}", _ADD_COMMAND, *(scripts[runtime] for runtime in package.runtimes)])


def _install(package: Package, title: str, entry: Path) -> None:
    notice(f"Installing {title}. This happens once.")
    locked = lock(package)
    files = {"pypi.lock": locked.pypi_lock, "npm.lock": locked.npm_lock, "package.json": _package_json(package)}
    tools = [*package.runtimes, *([_UV] if PYTHON in package.runtimes else [])]
    with environments.run_online_build("base", tools, files, _install_script(package)) as sandbox:
        sandbox.export(environments.ENV_DIR, entry)
    if package.archive:
        # The install scripts could have left a link here, which the host must not follow.
        with caches.scratch() as scratch:
            if (entry / "files").is_symlink() or (entry / "files").exists():
                (entry / "files").rename(scratch / "files")
        _unpack(package.archive, entry / "files")


def _unpack(archive: Archive, folder: Path) -> None:
    with caches.scratch() as scratch:
        (source := scratch / "archive").mkdir(mode=0o755)
        (source / "file").write_bytes(storage.get(archive.digest))
        for path, mode in ((source, 0o755), (source / "file", 0o644)):
            path.chmod(mode)
        tools = toolchains.layers([PYTHON] if archive.kind == "zip" else [])
        plan = SandboxPlan(limits=BUILD_LIMITS, layers={**tools, "/opt/archive": source}, outputs=["/opt/files"])
        with open_sandbox(plan) as sandbox:
            script = f"cd /opt/files; {_UNPACK_SCRIPTS[archive.kind]}"
            result = sandbox.run(Command(["sh", "-ec", script, "unpack", archive.name]))
            if not result.ok:
                raise BuildFailed(result.log)
            sandbox.export("/opt/files", folder)
