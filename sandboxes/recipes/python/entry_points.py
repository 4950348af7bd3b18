"""Reads the commands and plugins that a Python project's packaging registers."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from sandboxes.recipes.project_files import dict_at, read_text
from sandboxes.recipes.protocol import Project
from sandboxes.recipes.python import declarations, setup_py

# Every kind of command is put in this group, GUI scripts and plain script files included.
CONSOLE_SCRIPTS = "console_scripts"


class EntryPoint(NamedTuple):
    group: str
    name: str


def read_entry_points(files: Mapping[str, bytes]) -> set[EntryPoint]:
    """Returns the entry points that pyproject.toml, setup.cfg and setup.py declare."""
    pyproject = declarations.read_toml(files, "pyproject.toml")
    setup_cfg = declarations.read_ini(files, "setup.cfg")
    setup = setup_py.read_arguments(files.get("setup.py", b""))
    project = dict_at(pyproject, "project")
    poetry = dict_at(pyproject, "tool", "poetry")
    groups = [
        *dict_at(project, "entry-points").items(),
        *dict_at(poetry, "plugins").items(),
        *setup_cfg.get("options.entry_points", {}).items(),
        *_groups_in_setup_py(setup.get("entry_points")),
        (CONSOLE_SCRIPTS, project.get("scripts")),
        (CONSOLE_SCRIPTS, project.get("gui-scripts")),
        (CONSOLE_SCRIPTS, poetry.get("scripts")),
        (CONSOLE_SCRIPTS, dict_at(pyproject, "tool", "flit").get("scripts")),
    ]
    script_lists = (
        setup.get("scripts"),
        setup_cfg.get("options", {}).get("scripts"),
        dict_at(pyproject, "tool", "setuptools").get("script-files"),
    )
    points: set[EntryPoint] = set()
    for group, entries in groups:
        points.update(EntryPoint(group.replace("gui_scripts", CONSOLE_SCRIPTS), name) for name in _names(entries))
    for scripts in script_lists:
        points.update(EntryPoint(CONSOLE_SCRIPTS, posixpath.basename(path)) for path in _names(scripts))
    return points


def mentioned_by_tests(project: Project, points: set[EntryPoint]) -> list[EntryPoint]:
    """Returns the entry points whose names appear in the commit's tests."""
    tests = "\n".join(read_text(project.after, path) for path in project.tests)
    return sorted(point for point in points if re.search(rf"(?<![\w-]){re.escape(point.name)}(?![\w-])", tests))


def _groups_in_setup_py(argument: Any) -> Iterator[tuple[str, Any]]:
    """Yields each group and its entries from setup()'s `entry_points`, which is a dict or a text in INI format."""
    if isinstance(argument, str):
        yield from re.findall(r"\[([\w.-]+)\][ \t\r]*\n((?:(?![ \t]*\[).*\n?)*)", argument)
    else:
        yield from dict_at(argument).items()


def _names(entries: Any) -> list[str]:
    """Returns the names of entry points, from a dict keyed by name, or a list or text of `NAME = TARGET` lines."""
    if isinstance(entries, str):
        entries = entries.splitlines()
    if not isinstance(entries, list | dict):
        return []
    names = (str(entry).partition("=")[0].strip() for entry in entries)
    return [name for name in names if name]
