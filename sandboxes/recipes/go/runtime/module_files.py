"""Rewrites go.mod, go.sum and go.work before the tests run, so that what steers the tests in them is upstream's.

A patch keeps its own choice of version for the modules that the project's code imports, and the requirements that it
adds. It gets upstream's `replace` and `exclude` lines, and upstream's versions of all other modules. So it needs no
line for a library that only the hidden tests use, and cannot swap one for a copy of its own.
"""

import json
import os
import re
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from sandboxes.recipes.go.runtime.go_command import SUMS_FILE, ModulePlan, run_go

# A go.mod as `go mod edit -json` prints it.
GoMod = dict[str, Any]


class BrokenGoMod(Exception):
    """A go.mod cannot be read. The message is go's own."""


def restore_module(folder: str, module: ModulePlan, code_imports: Collection[str]) -> str:
    """Rewrites the go.mod and go.sum in a folder, and returns the -mod flag to build with. Raises BrokenGoMod.

    `code_imports` are the paths of the modules whose version is the patch's choice.
    """
    path = Path(folder, "go.mod")
    upstream = module["after"] or module["before"]
    patched = _read(path) if path.is_file() else upstream
    is_merged = patched != upstream and not module["is_vendored"]
    _replace_file(path, patched if is_merged else upstream)
    if module["is_vendored"]:
        return "-mod=vendor"
    if sums := _read(Path(SUMS_FILE)):
        _replace_file(Path(folder, "go.sum"), sums)
    if is_merged:
        sides = (_parse(patched), _parse(module["before"] or upstream), _parse(upstream))
        _edit(folder, "mod", *edit_flags(folder, *sides, code_imports), "go.mod")
    # A module that upstream adds may need a later version of another, which go must be free to select.
    return "-mod=mod" if is_merged and not module["workspace"] else "-mod=readonly"


def edit_flags(
    folder: str, patched: GoMod, before: GoMod, after: GoMod, code_imports: Collection[str]
) -> Iterator[str]:
    """Yields the flags of `go mod edit` that turn a patch's go.mod into the one to test with."""
    names = [(side.get("Module") or {}).get("Path") for side in (patched, before, after)]
    yield f"-module={names[0] if names[0] in names[1:] else names[2]}"
    if _numbers(after.get("Go", "")) > _numbers(patched.get("Go", "")):
        yield f"-go={after['Go']}"
    required = _versions(patched)
    for path, version in _versions(after).items():
        if path not in required or path not in code_imports:
            yield f"-require={path}@{version}"
    yield from (f"-dropexclude={_name(line)}" for line in patched.get("Exclude") or ())
    yield from (f"-exclude={_name(line)}" for line in after.get("Exclude") or ())
    yield from (f"-dropreplace={_name(line['Old'])}" for line in patched.get("Replace") or ())

    own_lines = patched.get("Replace") or []
    old_lines = before.get("Replace") or []
    # A line that upstream removes or edits still holds for a patch that has kept it.
    kept_lines = [line for line in old_lines if line in own_lines]
    chosen = [line for line in kept_lines if line["Old"]["Path"] in code_imports]
    for line in (*kept_lines, *(after.get("Replace") or ()), *chosen):
        if line["New"].get("Version") or os.path.isfile(os.path.join(folder, line["New"]["Path"], "go.mod")):
            yield f"-replace={_name(line['Old'])}={_name(line['New'])}"


def restore_workspace(path: str) -> None:
    """Drops the members of a go.work that do not exist, as a module that the fix adds does not before the fix."""
    if not os.path.isfile(path):
        return
    folder = os.path.dirname(path) or "."
    members = [use["DiskPath"] for use in json.loads(_edit(folder, "work", "-json", "go.work")).get("Use") or ()]
    if missing := [member for member in members if not os.path.isfile(os.path.join(folder, member, "go.mod"))]:
        _edit(folder, "work", *(f"-dropuse={member}" for member in missing), "go.work")


def _parse(text: str) -> GoMod:
    with tempfile.TemporaryDirectory() as folder:
        _replace_file(Path(folder, "go.mod"), text)
        return dict(json.loads(_edit(folder, "mod", "-json", "go.mod")))


def _edit(folder: str, command: str, *arguments: str) -> str:
    result = run_go(folder, command, "edit", *arguments, GOWORK="off")
    if result.returncode:
        raise BrokenGoMod(result.stderr)
    return result.stdout


def _read(path: Path) -> str:
    return path.read_bytes().decode("utf-8-sig", errors="replace")


def _replace_file(path: Path, text: str) -> None:
    """Writes a regular file, even where a patch has put a link."""
    try:
        path.unlink(missing_ok=True)
        path.write_bytes(text.encode())
    except OSError as error:
        raise BrokenGoMod(str(error)) from error


def _versions(go_mod: GoMod) -> dict[str, str]:
    return {line["Path"]: line["Version"] for line in go_mod.get("Require") or ()}


def _name(module: dict[str, str]) -> str:
    return "@".join(filter(None, [module["Path"], module.get("Version")]))


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
