"""Removes the code of deleted benchmarks from this machine's cache.

Deleting a benchmark leaves a `Deletion` row, and the web server and the worker on every machine look for those rows. So
a worker that was offline during a deletion clears its cache when it comes back.
"""

from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.tasks import git_objects
from benchmarks.tasks.models import Revision, SharedPack, Validation
from fullbench.host import cache_users, caches
from fullbench.operations.cleanup import cache_pruning
from fullbench.operations.models import Deletion
from mining.access import ANONYMOUS, Access
from mining.git import mirrors
from mining.models import Source
from sandboxes import backends, images

# These kinds of entry hold nothing from a repository. Mirrors do, and are removed by their repository's address.
_KINDS_TO_LEAVE = ("toolchains", "clients", "authorities", "mirrors")
# Such an entry pools the files of many trees. Other trees keep theirs when it goes, since they are hard links.
_POOLED_KIND = "stores"
# Until then, a job that was under way at the deletion may still fetch its mirror or its packs.
_JOBS_END_WITHIN = timedelta(minutes=5)
_MIGRATION_THAT_RECORDS_USERS = {"app": "operations", "name": "0003_deletion"}


def record_deletion(benchmark: Benchmark, unshared_files: set[str]) -> None:
    """Creates the `Deletion` row that tells each machine what to remove from its cache for a deleted benchmark.

    `unshared_files` holds the digests of the stored files that no other benchmark uses. Call this before deleting the
    benchmark's rows, in the same transaction.
    """
    source = benchmark.source
    packs = set(SharedPack.objects.filter(source=source).values_list("digest", flat=True))
    packs.update(*Revision.objects.filter(benchmark=benchmark).values_list("packs", flat=True))
    packs.update(*filter(None, Validation.objects.filter(task__benchmark=benchmark).values_list("packs", flat=True)))
    users_recorded_since = MigrationRecorder.Migration.objects.get(**_MIGRATION_THAT_RECORDS_USERS).applied
    Deletion.objects.create(
        cache_user=git_objects.cache_user(source),
        repository=source.repository,
        workspace_number=source.workspace_id,
        packs=sorted(packs & unshared_files),
        has_unrecorded_entries=benchmark.created_at < users_recorded_since,
    )


def erase_deleted() -> None:
    """Removes deleted benchmarks' entries from this machine's cache. An entry in use is left for the next call."""
    deleted = set(Deletion.objects.values_list("cache_user", flat=True))
    if not deleted:
        return
    # A job that was under way at the deletion may add an entry later, so these are looked for every time.
    entries = cache_users.entries_used_by(deleted)
    for entry in entries:
        _release(entry, deleted)
    completed_ids = {marker.name for marker in caches.folder("erased").iterdir()}
    waiting = [deletion for deletion in Deletion.objects.defer("packs") if deletion.pk.hex not in completed_ids]
    finished = [deletion for deletion in waiting if _erase_untracked_entries(deletion)]
    if entries or waiting:
        cache_pruning.clear_leftovers()
        backends.clean_up_docker()
    for deletion in finished:
        if timezone.now() - deletion.created_at > _JOBS_END_WITHIN:
            (caches.folder("erased") / deletion.pk.hex).touch()


def _release(entry: Path, deleted: set[str]) -> None:
    """Removes a cache entry that deleted benchmarks used, if the entry may hold their code.

    An entry stays if it holds no code, or if it is not pooled and a remaining benchmark uses it. The deleted benchmarks
    are then only removed from the entry's list of users.
    """
    users = cache_users.users_of(entry)
    has_other_users = bool(users - deleted - {cache_users.UNKNOWN_USER})
    if not _may_hold_code(entry) or (has_other_users and entry.parent.name != _POOLED_KIND):
        cache_users.remove_users(entry, users & deleted)
    else:
        caches.discard(entry)


def _erase_untracked_entries(deletion: Deletion) -> bool:
    """Removes a deleted benchmark's cache entries that do not record which benchmarks use them.

    These are its git packs, its mirror if nothing else uses it, and any entries from before users were recorded. An
    imported benchmark's repository in the data folder is deleted too, if no other source uses it. Returns True if all
    of the cache entries are gone.
    """
    entries = [caches.folder("objects") / digest for digest in deletion.packs]
    if mirror := _unused_mirror(deletion):
        entries.append(mirror)
    if deletion.has_unrecorded_entries:
        # Format 1 did not record who uses an entry. Any entry that another benchmark needs is built again.
        entries += [
            entry
            for entry in cache_pruning.entries()
            if _may_hold_code(entry) and (not cache_users.users_of(entry) or entry.parent.name == _POOLED_KIND)
        ]
    imported = Path(deletion.repository)
    if imported.parent == settings.DATA_DIR / "imports" and not Source.objects.filter(repository=imported).exists():
        caches.remove_tree(imported)
    remaining = [entry for entry in entries if not caches.discard(entry)]
    return not remaining


def _unused_mirror(deletion: Deletion) -> Path | None:
    """Returns the path of a deleted benchmark's mirror, or None if a remaining private source uses that mirror."""
    other_sources = Source.objects.filter(repository=deletion.repository, is_private=True)
    access = ANONYMOUS
    # A checkout has one mirror, whereas a remote repository has one for each workspace.
    if not deletion.repository.startswith("/"):
        other_sources = other_sources.filter(workspace=deletion.workspace_number)
        access = Access(deletion.workspace_number)
    return None if other_sources.exists() else mirrors.mirror_path(deletion.repository, access)


def _may_hold_code(entry: Path) -> bool:
    if entry.parent.name == "images":
        return entry.name.partition("-")[0] not in images.IMAGES
    return entry.parent.name not in _KINDS_TO_LEAVE
