"""Choosing a Python that the project supports."""

import re
from collections.abc import Sequence
from datetime import date

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from sandboxes.recipes import interpreter_versions
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import Project

# Each with the year in which it came out. Most preferred first, so that most projects share one toolchain.
PYTHONS = {
    "3.12.15": 2023,
    "3.11.17": 2022,
    "3.13.16": 2024,
    "3.10.22": 2021,
    "3.9.23": 2020,
    "3.14.8": 2025,
    "3.8.20": 2019,
}
DEFAULT_TOOLCHAIN = f"python={next(iter(PYTHONS))}"


def choose_version(requires: str, classifiers: Sequence[str], day: date) -> str | None:
    allowed = _allowed(requires)
    listed = {classifier.rpartition("::")[2].strip() for classifier in classifiers}
    allowed = [version for version in allowed if version.rpartition(".")[0] in listed] or allowed
    # Wheels for a Python take some months to appear.
    settled = [version for version in allowed if date(PYTHONS[version] + 1, 7, 1) <= day]
    return settled[0] if settled else min(allowed, key=PYTHONS.__getitem__, default=None)


def alternative_versions(project: Project, requires: str, classifiers: Sequence[str], tried: str) -> list[str]:
    """Returns a few other Pythons that the project supports, on which its change may show."""
    allowed = sorted(_allowed(requires), key=Version)
    settings = [read_text(project.after, path) for path in ("tox.ini", "noxfile.py", ".python-version")]
    listed = _named_in("\n".join([*classifiers, *settings, interpreter_versions.workflows(project)]))
    changed = interpreter_versions.changed_lines(project)
    named = _named_in("\n".join(re.findall(r"(?im)^.*(?:version|python|py3).*$", changed)))
    # Each Python comes out in October.
    released = [version for version in allowed if date(PYTHONS[version], 10, 1) <= project.date.date()]
    # Lists of versions lag behind, so an open `requires-python` counts for more than they do.
    supported = {*listed, *named, *(released if requires else ())}
    return interpreter_versions.to_try([version for version in allowed if version in supported], named, tried)


def _allowed(requires: str) -> list[str]:
    try:
        return list(SpecifierSet(requires).filter(PYTHONS))
    except InvalidSpecifier:
        return list(PYTHONS)


def _named_in(content: str) -> set[str]:
    """Returns the Pythons that a text names, as in `3.9`, `(3, 9)` or `py39`."""
    minors = re.findall(r"(?i)(?:(?<![\d.])3\.|\(3, ?|py3)(\d{1,2})(?!\d)", content)
    return {version for version in PYTHONS if version.split(".")[1] in minors}
