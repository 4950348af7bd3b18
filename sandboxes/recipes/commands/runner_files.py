"""Finding the project's files that its own test command runs, or takes its settings from."""

import posixpath
import re

from sandboxes.recipes.commands.settings import Commands
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import Project

# A path where a command starts, after an interpreter, or after an option that names a file of settings.
_RUN = re.compile(
    r"(?m)(?:(?:^|[;&|(])[ \t@]{0,80}(?:\w{1,80}=\S{0,200} ){0,9}(?=[\w.-]{1,200}/)"
    r"|(?<![\w.-])(?:(?:ba|da|z)?sh|source|exec|python[\d.]*|node|ruby|perl)(?: -[\w-]+){0,9} "
    r"| (?:-c|-f|--config|--rcfile|--require)[ =])[\"']?([\w./-]{1,200})"
)
# The files that each program reads without being told.
_READ_BY = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "rake": ("Rakefile",),
    "tox": ("tox.ini",),
    "nox": ("noxfile.py",),
    "nextest": (".config/nextest.toml",),
}
_PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")


def find_runner_files(commands: Commands, project: Project) -> list[str]:
    """Returns those files, and the scripts that they run in turn, less any that the commit changes."""
    found: set[str] = set()
    scripts = [commands.test]
    for script in scripts:
        words = set(re.findall(r"\w+", script))
        read = {path for program, paths in _READ_BY.items() if program in words for path in paths}
        run = {posixpath.normpath(path) for path in _RUN.findall(script)}
        # Any other program that a script runs may well be the code under test.
        run = {path for path in run if script is commands.test or _is_about_tests(path)}
        new = (read | {path for path in run if path in project.before}) - found
        scripts += [read_text(project.before, path) for path in sorted(new)]
        found |= new
        # With no build, these can bear on nothing but how pytest runs.
        if "pytest" in words and not commands.build:
            found.update(_PYTEST_SETTINGS)
    return sorted(path for path in found if project.before.get(path) == project.after.get(path))


def _is_about_tests(path: str) -> bool:
    return bool(re.search(r"(?i)test|junit|report|(^|/)run\b|(^|/)(ci|scripts|tools)/", path))
