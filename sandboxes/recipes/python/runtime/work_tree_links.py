"""Makes what was installed in /opt/project run the work tree's files, so that a patch's changes take effect.

It runs inside the sandbox, under the project's Python (3.8 or later), and is never imported on the host. A backend
with no `build_editable` installs copies of the modules, and every backend installs copies of plain scripts.
"""

from __future__ import annotations

import shlex
import shutil
import sys
from pathlib import Path

WORK = Path("/work")
PROJECT = Path("/opt/project")
ON_THE_PATH = (WORK, WORK / "src")


def without_shebang(path: Path) -> bytes:
    content = path.read_bytes()
    return content.partition(b"\n")[2] if content.startswith(b"#!") else content


def originals_of(copy: Path, tree: dict[str, list[Path]]) -> list[Path]:
    return [path for path in tree.get(copy.name, []) if without_shebang(path) == without_shebang(copy)]


def source_of(installed: Path, tree: dict[str, list[Path]]) -> Path | None:
    """Returns the module or the folder of the work tree that this one was copied from."""
    if installed.is_file():
        return next(iter(originals_of(installed, tree)), None)
    # The longest file is the least likely to have a twin somewhere else.
    for module in sorted(installed.rglob("*.py"), key=lambda path: -path.stat().st_size):
        inner = module.relative_to(installed).parts
        found = [path for path in originals_of(module, tree) if path.parts[-len(inner) :] == inner]
        folders = [path.parents[len(inner) - 1] for path in found]
        if folders:
            return min(folders, key=lambda folder: folder.name != installed.name)
    return None


def link_module(installed: Path, source: Path) -> None:
    if installed.is_dir():
        # What the build made, such as an extension or a version file, goes where a build in place would put it.
        for built in installed.rglob("*"):
            place = source / built.relative_to(installed)
            if built.is_file() and not place.exists():
                place.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(built, place)
        shutil.rmtree(installed)
    else:
        installed.unlink()
    if source.name != installed.name or source.parent not in ON_THE_PATH:
        installed.symlink_to(source)


def link_script(installed: Path, source: Path) -> None:
    if b"python" in source.read_bytes().partition(b"\n")[0]:
        installed.write_text(f'#!/bin/sh\nexec /opt/env/bin/python {shlex.quote(str(source))} "$@"\n')
    elif source.stat().st_mode & 0o100:
        installed.unlink()
        installed.symlink_to(source)


def main() -> None:
    tree: dict[str, list[Path]] = {}
    for path in sorted(WORK.rglob("*"), key=lambda path: (len(path.parts), path)):
        if path.is_file() and path.relative_to(WORK).parts[0] not in ("build", ".git"):
            tree.setdefault(path.name, []).append(path)
    modules = list(PROJECT.glob("lib/python*/site-packages/*")) if "--modules" in sys.argv else []
    for installed in modules:
        if (installed.is_dir() or installed.suffix == ".py") and (source := source_of(installed, tree)):
            link_module(installed, source)
    for installed in list(PROJECT.glob("bin/*")):
        if sources := originals_of(installed, tree):
            link_script(installed, sources[0])


if __name__ == "__main__":
    main()
