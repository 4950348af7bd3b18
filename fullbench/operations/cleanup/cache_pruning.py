"""Keeps the cache within its size, by removing the entries that have gone unused for longest."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from fullbench.host import caches
from fullbench.util import interrupts

GB = 2**30
# An entry that was used this recently is kept, since not every user of an entry pins it.
GRACE_SECONDS = 3600

# The mailing-list archive's responses are small files that can be fetched again.
_LORE_RESPONSE_SECONDS = 90 * 86400
_UNUSED_LOCK_SECONDS = 30 * 86400


@dataclass(frozen=True)
class Pruned:
    """The result of pruning the cache: the entries removed, each as KIND/KEY, and the bytes freed and kept."""

    removed: list[str]
    freed_bytes: int
    kept_bytes: int


def prune(max_bytes: int, dry_run: bool = False) -> Pruned:
    """Removes the least recently used cache entries until the cache fits in `max_bytes`, and reports what it removed.

    An entry that is in use, or was used in the last hour, is never removed. Leftover files, such as abandoned scratch
    folders, are removed too. With `dry_run`, it removes nothing and reports what would go.
    """
    counted_inodes: set[int] = set()
    removed = []
    freed_bytes = 0
    kept_bytes = 0
    is_full = False
    # The newest come first, so that a file which entries share counts for the entry that would keep it longest.
    for last_used, entry in sorted(_entries_with_last_use(), reverse=True):
        size = _disk_usage(entry, counted_inodes)
        is_full = is_full or kept_bytes + size > max_bytes
        if is_full and time.time() - last_used > GRACE_SECONDS and _remove_if_unused(entry, dry_run):
            removed.append(f"{entry.parent.name}/{entry.name}")
            freed_bytes += size
        else:
            kept_bytes += size
    if not dry_run:
        clear_leftovers()
    return Pruned(removed, freed_bytes, kept_bytes)


def entries() -> Iterator[Path]:
    """Yields every cache entry. Folders that Fullbench did not make are skipped, and so are links to other caches."""
    for kind in _kinds_of_entry():
        folder = Path(settings.CACHE_DIR, kind)
        if not folder.is_symlink():
            yield from folder.glob("*/")


def clear_leftovers() -> None:
    """Removes the files in the cache that are no longer needed.

    These are the scratch folders of killed processes, deduplicated files that no cache entry links to any more, old
    responses from the kernel's mailing list archive (lore), and old lock files.
    """
    caches.clear_abandoned()
    for path in caches.folder("shared").iterdir():
        with suppress(FileNotFoundError):
            if path.lstat().st_nlink == 1:
                path.unlink()
    for path in caches.folder("lore").glob("[0-9a-f]*"):
        with suppress(FileNotFoundError):
            if _age_seconds(path) > _LORE_RESPONSE_SECONDS:
                path.unlink()
    _clear_old_locks()


def _kinds_of_entry() -> list[str]:
    """Returns the names of the cache's folders in which Fullbench has recorded the use of an entry.

    Any other folder in the cache may be a person's own, and must not be pruned.
    """
    return [folder.name for folder in caches.folder("used").glob("*/")]


def _entries_with_last_use() -> Iterator[tuple[float, Path]]:
    for entry in entries():
        with suppress(FileNotFoundError):
            marker = caches.last_use_marker(entry)
            yield (marker if marker.exists() else entry).stat().st_mtime, entry


def _disk_usage(entry: Path, counted_inodes: set[int]) -> int:
    """Returns the bytes that a cache entry takes on disk, leaving out files whose inodes are in `counted_inodes`.

    The inodes of the entry's hard-linked files are added to that set, so that a shared file is counted only once.
    """
    total = 0
    for parent, folders, names in os.walk(entry):
        interrupts.check()
        for name in (*folders, *names):
            with suppress(OSError):
                status = os.lstat(os.path.join(parent, name))
                if status.st_ino not in counted_inodes:
                    total += status.st_blocks * 512
                if status.st_nlink > 1:
                    counted_inodes.add(status.st_ino)
    return total


def _remove_if_unused(entry: Path, dry_run: bool) -> bool:
    with caches.lock_if_unused(entry) as is_unused:
        marker = caches.last_use_marker(entry)
        was_just_used = marker.exists() and _age_seconds(marker) <= GRACE_SECONDS
        if not is_unused or was_just_used or not entry.exists():
            return False
        if not dry_run:
            caches.remove_locked(entry)
        return True


def _clear_old_locks() -> None:
    """Removes the cache's lock files that nobody holds and that have gone unused for 30 days.

    Building any cache entry leaves a lock file behind.
    """
    for kind in {"resolving", "volumes", *_kinds_of_entry()}:
        for path in Path(settings.CACHE_DIR, kind).glob("*.lock"):
            with suppress(FileNotFoundError, BlockingIOError), path.open("rb") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if _age_seconds(path) > _UNUSED_LOCK_SECONDS:
                    path.unlink()


def _age_seconds(path: Path) -> float:
    return time.time() - path.stat().st_mtime
