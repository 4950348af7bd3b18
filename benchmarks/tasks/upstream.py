"""A task's commit, read from the mirror."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from benchmarks.tasks import git_objects
from fullbench.errors import Fault, Refusal
from fullbench.host import cache_users
from fullbench.host.git import Repository
from fullbench.host.processes import ProcessFailed
from mining.git import mirrors
from mining.models import Commit, Source
from sandboxes.recipes.protocol import Project


def diff(source: Source, commit: Commit) -> bytes:
    mirror = _mirror(source, commit)
    return mirror.diff(*trees(mirror, source, commit))


def diff_or_error_text(source: Source, commit: Commit) -> bytes:
    """Or a sentence in its place, since a task can be read without it."""
    try:
        return diff(source, commit)
    except (Refusal, Fault) as error:
        return f"The change cannot be shown just now. {error}".encode()


@contextmanager
def open_commit(source: Source, commit: Commit) -> Iterator[tuple[Repository, Project]]:
    """Whatever is put in the cache within the block is recorded as this source's."""
    mirror, tag = _mirror(source, commit), ""
    with suppress(ProcessFailed):
        tag = mirror.text("describe", "--tags", "--abbrev=0", "--match=*[0-9]*", commit.parent)
    old, new = trees(mirror, source, commit)
    user = git_objects.cache_user(source)
    with cache_users.attributed_to(user), mirror.files(old) as before, mirror.files(new) as after:
        yield mirror, Project(before, after, commit.committed_at, tag, commit.test_files, commit.code_files)


def trees(mirror: Repository, source: Source, commit: Commit) -> tuple[str, str]:
    """The project's, before the change and after it. A folder that is not there yet is empty."""
    wanted = "".join(f"{sha}:{source.parsed_settings.folder}\n" for sha in (commit.parent, commit.sha))
    rows = [row.split() for row in mirror.text("cat-file", "--batch-check", stdin=wanted.encode()).split("\n")]
    old, new = (row[0] if row[1] == "tree" else mirror.text("mktree") for row in rows)
    return old, new


def _mirror(source: Source, commit: Commit) -> Repository:
    return mirrors.mirror_with_commit(source.repository, commit.sha, source.history_since(commit), source.access())
