"""Finds the scripts and settings files that a project's own command uses, so that they can be protected."""

import posixpath
import re

from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import Project

# A path where a command starts, after an interpreter, or after an option that names a settings file.
_PATH_IN_COMMAND = re.compile(
    r"(?m)(?:(?:^|[;&|(])[ \t@]{0,80}(?:\w{1,80}=\S{0,200} ){0,9}(?=[\w.-]{1,200}/)"
    r"|(?<![\w.-])(?:(?:ba|da|z)?sh|source|exec|python[\d.]*|node|ruby|perl)(?: -[\w-]+){0,9} "
    r"| (?:-c|-f|--config|--rcfile|--require)[ =])[\"']?([\w./-]{1,200})"
)
# The files that each program reads by default.
_DEFAULT_FILES = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "rake": ("Rakefile",),
    "tox": ("tox.ini",),
    "nox": ("noxfile.py",),
    "nextest": (".config/nextest.toml",),
}
_PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", ".pytest.ini", "pytest.toml", ".pytest.toml")
_TEST_SCRIPT_PATH = re.compile(r"(?i)test|junit|report|(^|/)run\b|(^|/)(ci|scripts|tools)/")


def find_runner_files(command: str, project: Project, has_build: bool = True) -> list[str]:
    """Returns the paths of the scripts and settings files that a shell command uses, directly or indirectly.

    Files that the commit changes are left out. `has_build` says whether the project's manifests are read by a build.
    """
    paths: set[str] = set()
    scripts = [command]
    # The list grows as the loop finds more scripts.
    for index, script in enumerate(scripts):
        words = set(re.findall(r"\w+", script))
        used = {path for program, files in _DEFAULT_FILES.items() if program in words for path in files}
        for path in map(posixpath.normpath, _PATH_IN_COMMAND.findall(script)):
            # Any other program that a script runs may well be the code under test.
            if path in project.before and (index == 0 or _TEST_SCRIPT_PATH.search(path)):
                used.add(path)
        scripts += [read_text(project.before, path) for path in sorted(used - paths)]
        paths |= used
        # With no build, these files can affect nothing but how pytest runs.
        if "pytest" in words and not has_build:
            paths.update(_PYTEST_SETTINGS)
    return sorted(path for path in paths if project.before.get(path) == project.after.get(path))
