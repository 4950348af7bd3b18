"""Reads a task's commit from the mirror of its repository."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from benchmarks.tasks import git_objects
from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.host import cache_users
from fullbench.host.git import Repository
from fullbench.host.processes import ProcessFailed
from mining.access import for_private_repository
from mining.git import linked_files, mirrors
from mining.git.linked_files import LinkedFiles
from mining.git.linked_hosts import HostRules
from mining.models import Commit, Source
from sandboxes.recipes.protocol import Project
from sandboxes.workbench.git_trees import TreeStore, open_tree_store


@dataclass(frozen=True)
class CommitTrees:
    """A project before and after a commit, with its submodules and Git LFS files as ordinary files."""

    store: TreeStore
    project: Project
    # The ids of the git trees before and after the commit.
    base: str
    solved: str
    linked: LinkedFiles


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


@contextmanager
def open_trees(source: Source, commit: Commit, linked_paths: Collection[str] | None = None) -> Iterator[CommitTrees]:
    """Yields the trees that a commit's task is made of, with every submodule and LFS file that can be fetched.

    To make a frozen task's trees again, give its `linked_paths`. Exactly those are then fetched, and it refuses if one
    cannot be.
    """
    prefix = f"{folder}/" if (folder := source.parsed_settings.folder) else ""
    wanted = None if linked_paths is None else set(linked_paths)

    def is_wanted(path: str) -> bool:
        return path.startswith(prefix) and (wanted is None or path in wanted)

    with open_commit(source, commit) as (mirror, project):
        commits = [commit.parent, commit.sha]
        linked = linked_files.gather(source.repository, mirror, commits, _host_rules(source), is_wanted)
        if wanted and linked.left_out:
            path, reason = min(linked.left_out.items())
            raise Refusal(Code.NOT_FOUND, f"The task needs {path[:200]}, which could not be fetched. {reason}")
        with open_tree_store([mirror.objects, *linked.objects]) as store:
            trees = list(project_trees(mirror, source, commit))
            for index, sha in enumerate(commits):
                changes = linked.changes[sha].values()
                if in_folder := [each.model_copy(update={"path": each.path[len(prefix) :]}) for each in changes]:
                    trees[index] = store.with_changes(trees[index], in_folder)
            base, solved = trees
            with store.files(base) as before, store.files(solved) as after:
                yield CommitTrees(store, replace(project, before=before, after=after), base, solved, linked)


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


def _host_rules(source: Source) -> HostRules:
    # `verify --regrade` reads a repository with no database, so its source belongs to no workspace.
    is_local = source.pk is None or source.workspace.is_local
    if not source.is_private:
        return HostRules(is_local=is_local)
    return HostRules(
        allows_any_host=is_local,
        is_local=is_local,
        access_for=lambda url: for_private_repository(source.workspace, url, source.parsed_settings),
    )


def _nearest_version_tag(mirror: Repository, sha: str) -> str:
    try:
        return mirror.text("describe", "--tags", "--abbrev=0", "--match=*[0-9]*", sha)
    except ProcessFailed:
        return ""


def _mirror_with(source: Source, commit: Commit) -> Repository:
    return mirrors.mirror_with_commit(source.repository, commit.sha, source.history_since(commit), source.access())
