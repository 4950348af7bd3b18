"""Installs interpreters and build tools from conda-forge, each as a cached layer of its own."""

import asyncio
import re
from collections.abc import Iterable
from pathlib import Path

from django.conf import settings

from fullbench.errors import Fault
from fullbench.host import caches, processes
from fullbench.util import url_credentials
from fullbench.util.notices import notice
from fullbench.util.text import tail
from fullbench.util.values import digest_of
from sandboxes.backends import architecture, open_sandbox
from sandboxes.builds.errors import ToolchainUnavailable
from sandboxes.protocol import Command, SandboxPlan

TOOLCHAIN_PATTERN = re.compile(r"[a-z][a-z0-9._-]{0,40}=\d[0-9a-z.]{0,30}")
# By mount point: a script that runs there, in a sandbox, once the toolchain is unpacked. It is part of the cache key.
POST_INSTALL_SCRIPTS = {
    # pip carries copies of other projects, any of which may be the one under test. And the bytecode that
    # comes with the packages is stale, which in a read-only layer would cost every start half a second.
    "/opt/python": """
        rm -rf lib/python3*/ensurepip/_bundled lib/python3*/test
        bin/python -m compileall -qq -f -j0 --invalidation-mode unchecked-hash lib/python3.*/ || true
    """,
    # Go ships its standard library as source. Testing a package that imports all of it compiles and vets it once, into
    # a build cache that every environment starts from. On a very busy machine, the rest is left to each task's set-up.
    # The variables are those of the go recipe.
    "/opt/go-nocgo": """
        rm -rf go/test go/api go/doc
        find go/src -name testdata -prune -exec rm -rf {} + -o -name '*_test.go' -exec rm -f {} +
        export GOCACHE=$PWD/build-cache GOTOOLCHAIN=local CGO_ENABLED=1 CC=gcc CXX=g++ PATH=$PWD/bin:$PATH
        export GOMAXPROCS=4; cd "$(mktemp -d)"
        echo 'package library' >library_test.go
        go list -f '{{if .GoFiles}}import _ "{{.ImportPath}}"{{end}}' std | grep -Ev 'internal|vendor' >>library_test.go
        timeout 540 go test -exec=true library_test.go || test $? = 124
        rm -r "$PWD"
    """,
}


def layers(toolchains: Iterable[str]) -> dict[str, Path]:
    """Returns each toolchain's layer by mount point, such as /opt/python for `python=3.12.15`.

    A toolchain that is not cached is installed first. Raises ToolchainUnavailable if the conda channel lacks one.
    """
    return {mount_point(toolchain): _cache_entry(toolchain) for toolchain in toolchains}


def mount_point(toolchain: str) -> str:
    """Returns the folder in which a sandbox sees a toolchain. Raises Fault if its name is malformed."""
    # It names a folder on the host and a package, and a task's definition may be a stranger's.
    if not TOOLCHAIN_PATTERN.fullmatch(toolchain):
        raise Fault(f"{toolchain[:100]!r} is not a toolchain, such as python=3.12.15.")
    return f"/opt/{toolchain.partition('=')[0]}"


def is_cached(toolchain: str) -> bool:
    return (caches.folder("toolchains") / _cache_key(toolchain)).is_dir()


def _cache_entry(toolchain: str) -> Path:
    return caches.get_or_build("toolchains", _cache_key(toolchain), lambda prefix: _build(toolchain, prefix))


def _cache_key(toolchain: str) -> str:
    script_digest = digest_of(POST_INSTALL_SCRIPTS.get(mount_point(toolchain)))
    key = f"{toolchain.replace('=', '-')}-{architecture()}-{script_digest[:8]}"
    if url_credentials.authorization_header(settings.CONDA_CHANNEL):
        # A layer under the usual key may hold the channel's password, if an earlier version made it.
        key += "-private"
    return key


def _build(toolchain: str, prefix: Path) -> None:
    notice(f"Installing {toolchain.replace('=', ' ')} for the sandboxes. This happens once.")
    folder = mount_point(toolchain)
    with caches.scratch() as downloads:
        try:
            asyncio.run(_install(toolchain, downloads / "prefix", downloads))
        except ToolchainUnavailable:
            raise
        except Exception as error:  # rattler's errors share no base class
            message = url_credentials.redact_password(str(error), settings.CONDA_CHANNEL)
            raise Fault(f"{toolchain} could not be installed: {tail(message, 600)}") from None
        # These records hold each package's URL, with any password of the channel's, and agents can read the layer.
        caches.remove_tree(downloads / "prefix/conda-meta")
        processes.run(["chmod", "-R", "a+rX", downloads / "prefix"])
        with open_sandbox(SandboxPlan(layers={"/opt/unpacked": downloads / "prefix"}, outputs=[folder])) as sandbox:
            copy = f"cp -a /opt/unpacked/. {folder}; cd {folder}; rm -rf share/man share/doc"
            result = sandbox.run(Command(["sh", "-ec", f"{copy}; {POST_INSTALL_SCRIPTS.get(folder, '')}"]))
            if not result.ok:
                raise Fault(f"{toolchain} could not be installed: {result.log}")
            sandbox.export(folder, prefix)


async def _install(toolchain: str, prefix: Path, downloads: Path) -> None:
    import rattler
    from rattler.exceptions import SolverError

    subdir = rattler.Subdir("linux-64" if architecture() == "amd64" else "linux-aarch64")
    # The solver must see the image's system, and not the host's.
    virtual_packages = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in {"__glibc": "2.36", "__linux": "5.10", "__unix": "0"}.items()
    ]
    try:
        records = await rattler.solve(
            [settings.CONDA_CHANNEL],
            [toolchain],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            platforms=[subdir, "noarch"],
            virtual_packages=virtual_packages,
        )
    except SolverError:
        name = toolchain.replace("=", " ")
        raise ToolchainUnavailable(f"The toolchain {name} is not in the conda channel for {architecture()}.") from None
    await rattler.install(
        records,
        prefix,
        cache_dir=downloads / "packages",
        platform=subdir,
        alternative_target_prefix=mount_point(toolchain),
        execute_link_scripts=False,
        show_progress=False,
    )
