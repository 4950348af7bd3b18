"""Interpreters and build tools from conda-forge, each in a layer of its own."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

from django.conf import settings

from fullbench import caches
from fullbench.notices import notice
from fullbench.refusal import Fault
from fullbench.text import tail
from sandboxes.images import architecture

# pip carries copies of other projects, any of which may be the one under test.
_UNWANTED = ("lib/python3*/ensurepip/_bundled", "share/man", "share/doc")


def layers(toolchains: Iterable[str]) -> dict[str, Path]:
    """`python=3.12.15` is installed to be seen at /opt/python."""
    return {_place(toolchain): _entry(toolchain) for toolchain in toolchains}


def _place(toolchain: str) -> str:
    return f"/opt/{toolchain.partition('=')[0]}"


def _entry(toolchain: str) -> Path:
    key = f"{toolchain.replace('=', '-')}-{architecture()}"
    return caches.entry("toolchains", key, lambda prefix: _build(toolchain, prefix))


def _build(toolchain: str, prefix: Path) -> None:
    notice(f"Installing {toolchain.replace('=', ' ')} for the sandboxes. This happens once.")
    with caches.scratch() as downloads:
        try:
            asyncio.run(_install(toolchain, prefix, downloads))
        except Exception as error:  # rattler's errors share no base class
            raise Fault(f"{toolchain} could not be installed: {tail(str(error), 600)}") from error
    for pattern in _UNWANTED:
        for path in list(prefix.glob(pattern)):
            caches.remove(path)


async def _install(toolchain: str, prefix: Path, downloads: Path) -> None:
    import rattler

    subdir = rattler.Subdir("linux-64" if architecture() == "amd64" else "linux-aarch64")
    # The solver is told of the image's system, not of the host's.
    system = [
        rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0"))
        for name, version in {"__glibc": "2.36", "__linux": "5.10", "__unix": "0"}.items()
    ]
    records = await rattler.solve(
        [settings.CONDA_CHANNEL],
        [toolchain],
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        platforms=[subdir, "noarch"],
        virtual_packages=system,
    )
    await rattler.install(
        records,
        prefix,
        cache_dir=downloads / "packages",
        platform=subdir,
        alternative_target_prefix=_place(toolchain),
        execute_link_scripts=False,
        show_progress=False,
    )
