"""A task's commit, read from the mirror."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fullbench.git import Repository
from fullbench.processes import ProcessFailed
from mining import mirrors
from mining.models import Commit
from sandboxes.recipes.protocol import Project


@contextmanager
def reading(repository: str, commit: Commit) -> Iterator[tuple[Repository, Project]]:
    mirror, tag = mirrors.holding(repository, commit.sha), ""
    with suppress(ProcessFailed):
        tag = mirror.text("describe", "--tags", "--abbrev=0", "--match=*[0-9]*", commit.parent)
    with mirror.files(commit.parent) as before, mirror.files(commit.sha) as after:
        yield mirror, Project(before, after, commit.committed_at, tag, commit.test_files)
