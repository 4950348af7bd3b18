"""The commands and plug-ins that a Python project's packaging registers."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any

from sandboxes.recipes.project_files import dict_at, read_text
from sandboxes.recipes.protocol import Project
from sandboxes.recipes.python import declarations, setup_py

COMMANDS = "console_scripts"


def declared(files: Mapping[str, bytes]) -> set[tuple[str, str]]:
    """Returns each entry point's group and name. Every kind of command is in the group COMMANDS."""
    pyproject = declarations.toml(files, "pyproject.toml")
    config = declarations.ini(files, "setup.cfg")
    setup = setup_py.arguments(files.get("setup.py", b""))
    project, poetry = dict_at(pyproject, "project"), dict_at(pyproject, "tool", "poetry")
    groups = [
        *dict_at(project, "entry-points").items(),
        *dict_at(poetry, "plugins").items(),
        *config.get("options.entry_points", {}).items(),
        *_groups_in_setup(setup.get("entry_points")),
        (COMMANDS, project.get("scripts")),
        (COMMANDS, project.get("gui-scripts")),
        (COMMANDS, poetry.get("scripts")),
        (COMMANDS, dict_at(pyproject, "tool", "flit").get("scripts")),
    ]
    found = {(group.replace("gui_scripts", COMMANDS), name) for group, held in groups for name in _names(held)}
    script_lists = (
        setup.get("scripts"),
        config.get("options", {}).get("scripts"),
        dict_at(pyproject, "tool", "setuptools").get("script-files"),
    )
    return found | {(COMMANDS, posixpath.basename(path)) for listed in script_lists for path in _names(listed)}


def named_by_tests(project: Project, points: set[tuple[str, str]]) -> list[tuple[str, str]]:
    """Returns those of the entry points whose names are in the change's tests."""
    tests = "\n".join(read_text(project.after, path) for path in project.tests)
    return sorted((group, name) for group, name in points if re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", tests))


def _groups_in_setup(given: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(given, str):
        yield from re.findall(r"\[([\w.-]+)\][ \t\r]*\n((?:(?![ \t]*\[).*\n?)*)", given)
    else:
        yield from dict_at(given).items()


def _names(held: Any) -> list[str]:
    """Returns the names in a table, or in a list or the lines of `NAME = TARGET`."""
    items = held.splitlines() if isinstance(held, str) else held if isinstance(held, list | dict) else []
    return [name for item in items if (name := str(item).partition("=")[0].strip())]
