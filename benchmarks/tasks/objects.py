"""A task's git objects in durable storage, so that a run never needs the upstream repository."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.models import SharedPack
from fullbench import cache_users, caches, storage
from fullbench.git import Repository
from fullbench.refusal import Fault
from fullbench.values import digest_of
from mining.models import Source
from sandboxes import indexes, trees
from sandboxes.benches import bench_for
from sandboxes.builds import BuildFailed
from sandboxes.trees import Trees
from sandboxes.workbench import Workbench


def store(source: Source, holder: Trees, blueprint: Blueprint) -> list[str]:
    """Returns the packs that together hold the task."""
    base = blueprint.base_tree
    shared = SharedPack.objects.filter(source=source).first()
    if shared is None:
        whole = storage.put(holder.pack([base]))
        shared, _ = SharedPack.objects.get_or_create(source=source, defaults={"tree": base, "digest": whole})
    holder.borrow(_unpacked(shared.digest))
    solved = holder.with_changes(base, [*blueprint.reference, *blueprint.hidden])
    return [shared.digest, storage.put(holder.pack([base, solved], without=[shared.tree]))]


def holding(packs: Sequence[str]) -> AbstractContextManager[Trees]:
    return trees.borrowing(map(_unpacked, packs))


@contextmanager
def workbench(blueprint: Blueprint, packs: Sequence[str], repository: str) -> Iterator[Workbench]:
    """A validated task, ready to be worked on or graded."""
    with holding(packs) as holder:
        bench = bench_for(holder, blueprint.base_tree, blueprint.harness, repository)
        try:
            bench.prepare()
        except BuildFailed as error:
            raise Fault(f"The task's environment could not be built again.\n{error}") from error
        yield bench


@contextmanager
def bench_of(source: Source, blueprint: Blueprint, packs: Sequence[str]) -> Iterator[Workbench]:
    """The same, where its environment may need the source's own indexes."""
    with (
        cache_users.working_for(cache_user(source)),
        indexes.using(source.indexes()),
        workbench(blueprint, packs, source.repository) as bench,
    ):
        yield bench


def cache_user(source: Source) -> str:
    """Returns the name under which caches record this source's benchmark. Sites that share a cache never share one."""
    # `verify --regrade` reads a repository with no database, so its source is of no benchmark.
    if source.pk is None:
        return cache_users.NOBODY
    return digest_of([source.pk, source.benchmark.created_at.timestamp()])[:32]


def _unpacked(digest: str) -> Path:
    return (
        caches.entry("objects", digest, lambda folder: Repository.create(folder).add_pack(storage.get(digest)))
        / "objects"
    )
