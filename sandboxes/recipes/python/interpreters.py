"""Chooses a Python version that a project supports."""

import re
from collections.abc import Sequence
from datetime import date

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from sandboxes.recipes import fallback_interpreters
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import Project

# Each version with its release year. The most preferred comes first, so that most projects share one toolchain.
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


def choose_version(requires_python: str, classifiers: Sequence[str], day: date) -> str | None:
    """Returns the Python version to test a project on, or None if it allows no version that Fullbench offers.

    Of the versions that the project allows, it is the most preferred one that was old enough on `day` for packages to
    have wheels, or else the oldest.
    """
    allowed = _allowed_versions(requires_python)
    listed = {classifier.rpartition("::")[2].strip() for classifier in classifiers}
    allowed = [version for version in allowed if version.rpartition(".")[0] in listed] or allowed
    # Wheels for a new Python take some months to appear.
    with_wheels = [version for version in allowed if date(PYTHONS[version] + 1, 7, 1) <= day]
    return with_wheels[0] if with_wheels else min(allowed, key=PYTHONS.__getitem__, default=None)


def alternative_versions(project: Project, requires_python: str, classifiers: Sequence[str], tried: str) -> list[str]:
    """Returns a few other Pythons that the project supports, on which the commit's bug may show."""
    allowed = sorted(_allowed_versions(requires_python), key=Version)
    settings = [read_text(project.after, path) for path in ("tox.ini", "noxfile.py", ".python-version")]
    listed = _versions_mentioned("\n".join([*classifiers, *settings, fallback_interpreters.ci_settings(project)]))
    lines_on_versions = re.findall(r"(?im)^.*(?:version|python|py3).*$", fallback_interpreters.changed_lines(project))
    mentioned = _versions_mentioned("\n".join(lines_on_versions))
    supported = listed | mentioned
    if requires_python:
        # Lists of versions lag behind, so an open range counts for more than they do. Each Python comes out in October.
        supported.update(version for version in allowed if date(PYTHONS[version], 10, 1) <= project.date.date())
    candidates = [version for version in allowed if version in supported]
    return fallback_interpreters.choose_alternatives(candidates, mentioned, tried)


def _allowed_versions(requires_python: str) -> list[str]:
    try:
        return list(SpecifierSet(requires_python).filter(PYTHONS))
    except InvalidSpecifier:
        return list(PYTHONS)


def _versions_mentioned(content: str) -> set[str]:
    """Returns the full Python versions that Fullbench offers and a text names, as in `3.9`, `(3, 9)` or `py39`."""
    minors = re.findall(r"(?i)(?:(?<![\d.])3\.|\(3, ?|py3)(\d{1,2})(?!\d)", content)
    return {version for version in PYTHONS if version.split(".")[1] in minors}
