"""Stores a task's git objects durably and opens workbenches on them, so that no run needs the upstream repository."""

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
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.factory import create_workbench
from sandboxes.workbench.git_trees import TreeStore, open_tree_store


def store_task(source: Source, trees: TreeStore, blueprint: Blueprint) -> list[str]:
    """Stores a task's git objects, and returns the digests of the two git packs that hold them.

    The first pack is shared by all tasks of the source. The second holds the objects that the shared pack lacks.
    """
    base = blueprint.base_tree
    shared = SharedPack.objects.filter(source=source).first()
    if shared is None:
        digest = storage.put(trees.pack([base]))
        shared, _ = SharedPack.objects.get_or_create(source=source, defaults={"tree": base, "digest": digest})
    trees.borrow(_objects_folder(shared.digest))
    solved = trees.with_changes(base, [*blueprint.reference, *blueprint.hidden])
    return [shared.digest, storage.put(trees.pack([base, solved], without=[shared.tree]))]


def open_packs(packs: Sequence[str]) -> AbstractContextManager[TreeStore]:
    """Opens a temporary git object store that can read the objects in these stored git packs."""
    return open_tree_store(map(_objects_folder, packs))


@contextmanager
def open_workbench(blueprint: Blueprint, packs: Sequence[str], repository: str) -> Iterator[Workbench]:
    """Yields the workbench of a validated task, with its environment built, ready for an agent or for grading.

    `packs` are the digests of the stored git packs that hold the task's files. Raises Fault if the environment does not
    build.
    """
    with open_packs(packs) as trees:
        bench = create_workbench(trees, blueprint.base_tree, blueprint.harness, repository)
        try:
            bench.prepare()
        except BuildFailed as error:
            raise Fault(f"The task's environment could not be built again.\n{error}") from error
        yield bench


@contextmanager
def open_source_workbench(source: Source, blueprint: Blueprint, packs: Sequence[str]) -> Iterator[Workbench]:
    """Yields a task's workbench, whose environment is built from the package indexes of the task's source.

    Cache entries that are used meanwhile are recorded as used by the source's benchmark.
    """
    with (
        cache_users.attributed_to(cache_user(source)),
        indexes.use_indexes(source.indexes()),
        open_workbench(blueprint, packs, source.repository) as bench,
    ):
        yield bench


def cache_user(source: Source) -> str:
    """Returns the id under which the caches record that a source's benchmark has used an entry.

    Benchmarks on different sites get different ids, even if the sites share a cache.
    """
    # `verify --regrade` reads a repository with no database, so its source belongs to no benchmark.
    if source.pk is None:
        return cache_users.UNKNOWN_USER
    return digest_of([source.pk, source.benchmark.created_at.timestamp()])[:32]


def _objects_folder(pack_digest: str) -> Path:
    """Returns the path of a git `objects` folder in the local cache that holds the stored git pack with this digest.

    If the cache lacks the folder, the pack is first fetched from the store.
    """

    def unpack(folder: Path) -> None:
        Repository.create(folder).add_pack(storage.get(pack_digest))

    return caches.get_or_build("objects", pack_digest, unpack) / "objects"
