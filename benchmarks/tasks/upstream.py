"""Reads a task's commit from the mirror of its repository."""

from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.tasks import git_objects
from fullbench.errors import Fault, Refusal
from fullbench.host import cache_users
from fullbench.host.git import Repository
from fullbench.host.processes import ProcessFailed
from mining.git import mirrors
from mining.models import Commit, Source
from sandboxes.recipes.protocol import Project


@contextmanager
def open_commit(source: Source, commit: Commit) -> Iterator[tuple[Repository, Project]]:
    """Yields the repository's mirror, and a Project with the files from before and after a commit.

    Cache entries that are used inside the `with` block are recorded as used by the source's benchmark.
    """
    mirror = _mirror_with(source, commit)
    tag = _nearest_version_tag(mirror, commit.parent)
    old_tree, new_tree = project_trees(mirror, source, commit)
    with (
        cache_users.attributed_to(git_objects.cache_user(source)),
        mirror.files(old_tree) as before,
        mirror.files(new_tree) as after,
    ):
        yield mirror, Project(before, after, commit.committed_at, tag, commit.test_files, commit.code_files)


def diff(source: Source, commit: Commit) -> bytes:
    """Returns a commit's whole diff, tests included."""
    mirror = _mirror_with(source, commit)
    return mirror.diff(*project_trees(mirror, source, commit))


def diff_or_error_text(source: Source, commit: Commit) -> bytes:
    """Returns a commit's diff for display, or a sentence that says why it cannot be read."""
    try:
        return diff(source, commit)
    except (Refusal, Fault) as error:
        return f"The change cannot be shown just now. {error}".encode()


def project_trees(mirror: Repository, source: Source, commit: Commit) -> tuple[str, str]:
    """Returns the git tree ids of the source's project folder before and after a commit.

    If the folder does not exist at one of those points, the id of the empty tree is used.
    """
    folder = source.parsed_settings.folder
    query = f"{commit.parent}:{folder}\n{commit.sha}:{folder}\n"
    rows = [line.split() for line in mirror.text("cat-file", "--batch-check", stdin=query.encode()).split("\n")]
    old_tree, new_tree = (row[0] if row[1] == "tree" else mirror.text("mktree") for row in rows)
    return old_tree, new_tree


def _nearest_version_tag(mirror: Repository, sha: str) -> str:
    try:
        return mirror.text("describe", "--tags", "--abbrev=0", "--match=*[0-9]*", sha)
    except ProcessFailed:
        return ""


def _mirror_with(source: Source, commit: Commit) -> Repository:
    return mirrors.mirror_with_commit(source.repository, commit.sha, source.history_since(commit), source.access())
