"""Choosing a Python that the project supports."""

from collections.abc import Sequence
from datetime import date

from packaging.specifiers import InvalidSpecifier, SpecifierSet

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
USUAL = f"python={next(iter(PYTHONS))}"


def choose(requires: str, classifiers: Sequence[str], day: date) -> str | None:
    try:
        allowed = list(SpecifierSet(requires).filter(PYTHONS))
    except InvalidSpecifier:
        allowed = list(PYTHONS)
    listed = {classifier.rpartition("::")[2].strip() for classifier in classifiers}
    allowed = [version for version in allowed if version.rpartition(".")[0] in listed] or allowed
    # Wheels for a Python take some months to appear.
    settled = [version for version in allowed if date(PYTHONS[version] + 1, 7, 1) <= day]
    return settled[0] if settled else min(allowed, key=PYTHONS.__getitem__, default=None)
