"""Whether a shallow history reaches far enough back for a window."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime, time

from fullbench.host.git import Repository

# So many commits in a row may have a wrong clock without hiding their ancestors.
GENERATIONS = 5


def edge(mirror: Repository) -> set[str]:
    """The commits whose parents have not been fetched."""
    listed = mirror.path / "shallow"
    return set(listed.read_text().split()) if listed.exists() else set()


def start_of(day: date) -> int:
    return int(datetime.combine(day, time.min, UTC).timestamp())


def reaches(mirror: Repository, head: str, since: date) -> bool:
    """git's own cut falls at any merge with one old parent, and so loses the other's side too."""
    rows = [line.split() for line in mirror.text("rev-list", "--timestamp", "--parents", head).splitlines()]
    parents, cut = {row[1]: row[2:] for row in rows}, edge(mirror)
    layer = {rows[0][1], *(row[1] for row in rows if int(row[0]) >= start_of(since))}
    for _ in range(GENERATIONS + 1):
        if layer & cut:
            return False
        layer = {parent for sha in layer for parent in parents[sha]}
    return True


@contextmanager
def keeping(mirror: Repository, head: str) -> Iterator[None]:
    """Around a fetch, which makes git's cut afresh. Afterwards the history that was here before is joined on again."""

    def reached() -> set[str]:
        return set(mirror.text("rev-list", "--ignore-missing", head).split())

    whole, cut = reached(), edge(mirror)
    yield
    whole |= reached()
    parents = {sha: _parents(mirror, sha) for sha in cut | edge(mirror)}
    if lines := "".join(f"{sha}\n" for sha, each in parents.items() if not whole.issuperset(each)):
        (draft := mirror.path / "shallow.lock").write_text(lines)
        draft.replace(mirror.path / "shallow")
    else:
        (mirror.path / "shallow").unlink(missing_ok=True)


def _parents(mirror: Repository, sha: str) -> list[str]:
    return re.findall(r"(?m)^parent (\w+)$", mirror.text("cat-file", "commit", sha).partition("\n\n")[0])
