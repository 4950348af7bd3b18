"""A task's git objects in durable storage, so that a run never needs the upstream repository."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.models import SharedPack
from fullbench.errors import Fault
from fullbench.host import cache_users, caches, storage
from fullbench.host.git import Repository
from fullbench.util.values import digest_of
from mining.models import Source
from sandboxes.builds import indexes
from sandboxes.builds.errors import BuildFailed
from sandboxes.workbench import git_trees
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.factory import create_workbench
from sandboxes.workbench.git_trees import TreeStore


def store_task(source: Source, holder: TreeStore, blueprint: Blueprint) -> list[str]:
    """Returns the packs that together hold the task."""
    base = blueprint.base_tree
    shared = SharedPack.objects.filter(source=source).first()
    if shared is None:
        whole = storage.put(holder.pack([base]))
        shared, _ = SharedPack.objects.get_or_create(source=source, defaults={"tree": base, "digest": whole})
    holder.borrow(_unpacked(shared.digest))
    solved = holder.with_changes(base, [*blueprint.reference, *blueprint.hidden])
    return [shared.digest, storage.put(holder.pack([base, solved], without=[shared.tree]))]


def open_packs(packs: Sequence[str]) -> AbstractContextManager[TreeStore]:
    return git_trees.open_tree_store(map(_unpacked, packs))


@contextmanager
def open_workbench(blueprint: Blueprint, packs: Sequence[str], repository: str) -> Iterator[Workbench]:
    """A validated task, ready to be worked on or graded."""
    with open_packs(packs) as holder:
        bench = create_workbench(holder, blueprint.base_tree, blueprint.harness, repository)
        try:
            bench.prepare()
        except BuildFailed as error:
            raise Fault(f"The task's environment could not be built again.\n{error}") from error
        yield bench


@contextmanager
def open_source_workbench(source: Source, blueprint: Blueprint, packs: Sequence[str]) -> Iterator[Workbench]:
    """The same, where its environment may need the source's own indexes."""
    with (
        cache_users.attributed_to(cache_user(source)),
        indexes.use_indexes(source.indexes()),
        open_workbench(blueprint, packs, source.repository) as bench,
    ):
        yield bench


def cache_user(source: Source) -> str:
    """Returns the name under which caches record this source's benchmark. Sites that share a cache never share one."""
    # `verify --regrade` reads a repository with no database, so its source is of no benchmark.
    if source.pk is None:
        return cache_users.UNKNOWN_USER
    return digest_of([source.pk, source.benchmark.created_at.timestamp()])[:32]


def _unpacked(digest: str) -> Path:
    return (
        caches.get_or_build("objects", digest, lambda folder: Repository.create(folder).add_pack(storage.get(digest)))
        / "objects"
    )
