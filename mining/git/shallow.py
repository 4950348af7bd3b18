"""Manages the boundary of a shallow mirror, so that its history reaches far enough back for a window."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time

from fullbench.host.git import Repository

# This many commits in a row may have a wrong clock without hiding their ancestors.
MAX_WRONG_CLOCKS = 5


def boundary(mirror: Repository) -> set[str]:
    """Returns the commits whose parents have not been fetched."""
    shallow_file = mirror.path / "shallow"
    return set(shallow_file.read_text().split()) if shallow_file.exists() else set()


def midnight_timestamp(day: date) -> int:
    """Returns the Unix time at which a day starts in UTC."""
    return int(datetime.combine(day, time.min, UTC).timestamp())


def reaches_back_to(mirror: Repository, head: str, since: date) -> bool:
    """Tells whether the mirror has every commit since a day, and a few generations of their ancestors.

    git's --shallow-since does not ensure that. It cuts the history at any merge that has one older parent, and so also
    loses the newer commits behind the merge's other parent.
    """
    rows = [line.split() for line in mirror.text("rev-list", "--timestamp", "--parents", head).splitlines()]
    parents = {sha: parent_shas for _, sha, *parent_shas in rows}
    cut_off = boundary(mirror)
    start = midnight_timestamp(since)
    head_sha = rows[0][1]
    generation = {head_sha, *(sha for timestamp, sha, *_ in rows if int(timestamp) >= start)}
    for _ in range(MAX_WRONG_CLOCKS + 1):
        if generation & cut_off:
            return False
        generation = {parent for sha in generation for parent in parents[sha]}
    return True


@contextmanager
def preserve_history(mirror: Repository, head: str) -> Iterator[None]:
    """Wraps a shallow fetch, and afterwards restores any history that the fetch cut off from the mirror."""

    def reachable() -> set[str]:
        return set(mirror.text("rev-list", "--ignore-missing", head).split())

    present = reachable()
    old_boundary = boundary(mirror)
    yield
    present |= reachable()
    new_boundary = [sha for sha in old_boundary | boundary(mirror) if not present.issuperset(_parents(mirror, sha))]
    if new_boundary:
        lock_file = mirror.path / "shallow.lock"
        lock_file.write_text("".join(f"{sha}\n" for sha in new_boundary))
        lock_file.replace(mirror.path / "shallow")
    else:
        (mirror.path / "shallow").unlink(missing_ok=True)


def _parents(mirror: Repository, sha: str) -> list[str]:
    """Returns the ids of a commit's parents, even if a shallow mirror lacks them and `git log` would show none."""
    headers = mirror.text("cat-file", "commit", sha).partition("\n\n")[0]
    return re.findall(r"(?m)^parent (\w+)$", headers)
