"""Chooses the version of Go that builds a commit."""

import re
from collections.abc import Iterable
from datetime import date

from sandboxes.recipes.go.go_mod import GoMod

# The release to use of each series that conda-forge has, with the day on which the series came out.
CONDA_RELEASES = {
    "1.21.13": date(2023, 8, 8),
    "1.22.12": date(2024, 2, 6),
    "1.23.12": date(2024, 8, 13),
    "1.24.13": date(2025, 2, 11),
    "1.25.10": date(2025, 8, 12),
    "1.26.3": date(2026, 2, 10),
}
# For a project that needs a later Go than those. It comes from the module proxy, as does any that is later still.
_PROXY_RELEASE = "1.27.3"
DEFAULT_RELEASE = "1.24.13"

Version = tuple[int, ...]


def parse_version(text: str) -> Version:
    """Returns the numbers of a version such as `1.22`, `1.22.3` or `1.23rc1`. Anything else gives an empty tuple."""
    match = re.match(r"1\.\d{1,4}(?:\.\d{1,4})?", text, re.ASCII)
    return tuple(map(int, match[0].split("."))) if match else ()


def toolchain_of(release: str) -> str:
    """Returns the conda-forge package that has a release, or that fetches it from the module proxy.

    `go-nocgo` differs from `go-cgo` in bringing no C compiler of its own, and builds cgo with the image's.
    """
    return f"go-nocgo={release if release in CONDA_RELEASES else DEFAULT_RELEASE}"


def choose_release(files: Iterable[GoMod], day: date) -> str:
    """Returns the release for a project with these go.mod and go.work files, as of a day.

    It is of the latest series that the files name. If that is older than any on offer, the project does not keep its
    files up to date, and it is of the day's latest series.
    """
    files = list(files)
    minimum = minimum_version(files)
    series = max([minimum, *(parse_version(file.toolchain) for file in files)])[:2]
    if series < parse_version(next(iter(CONDA_RELEASES)))[:2]:
        return latest_release(day)
    for release in (*CONDA_RELEASES, _PROXY_RELEASE):
        if parse_version(release) >= max(minimum, series):
            return release
    return ".".join(map(str, (*max(minimum, series), 0)[:3]))


def minimum_version(files: Iterable[GoMod]) -> Version:
    """Returns the oldest version of Go that all of these files allow."""
    return max((parse_version(file.go) for file in files), default=())


def latest_release(day: date) -> str:
    """Returns the release of the latest series that was out on a day, or else the oldest on offer."""
    released = [release for release, first_day in CONDA_RELEASES.items() if first_day <= day]
    return released[-1] if released else next(iter(CONDA_RELEASES))


def alternative_releases(minimum: Version, day: date, tried: str) -> list[str]:
    """Returns the other releases on which a commit's bug may show: the day's latest, and the oldest that is allowed."""
    allowed = [release for release in CONDA_RELEASES if parse_version(release) >= minimum]
    candidates = dict.fromkeys([latest_release(day), *allowed[:1]])
    return [release for release in candidates if release in allowed and release != tried]
