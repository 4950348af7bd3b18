"""Keeping the cache within its size, by removing what has gone longest unused."""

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
# Not every user of an entry holds it.
GRACE_SECONDS = 3600
# Each holds small files, which can be asked for again.
_ANSWERS, _ANSWER_SECONDS = "lore", 90 * 86400
_LOCK_SECONDS = 30 * 86400


@dataclass(frozen=True)
class Pruned:
    removed: list[str]
    freed_bytes: int
    kept_bytes: int


def prune(most_bytes: int, only_looks: bool = False) -> Pruned:
    """It may stay over the size, since what is in use, or was in the last hour, is kept."""
    seen: set[int] = set()
    removed, freed, kept, is_full = [], 0, 0, False
    # The newest first, so a file that entries share counts for the one that would keep it longest.
    for used, entry in sorted(_with_last_use(), reverse=True):
        size = _size(entry, seen)
        is_full = is_full or kept + size > most_bytes
        if is_full and time.time() - used > GRACE_SECONDS and _remove(entry, only_looks):
            removed.append(f"{entry.parent.name}/{entry.name}")
            freed += size
        else:
            kept += size
    if not only_looks:
        clear_leftovers()
    return Pruned(removed, freed, kept)


def entries() -> Iterator[Path]:
    """Only of the kinds that have marks, since the folder may hold a person's own. A link leads to another cache."""
    kinds = (Path(settings.CACHE_DIR, each.name) for each in caches.folder("used").glob("*/"))
    return (each for kind in kinds if not kind.is_symlink() for each in kind.glob("*/"))


def _with_last_use() -> Iterator[tuple[float, Path]]:
    for entry in entries():
        with suppress(FileNotFoundError):
            mark = caches.mark_of(entry)
            yield (mark if mark.exists() else entry).stat().st_mtime, entry


def _size(entry: Path, seen: set[int]) -> int:
    total = 0
    for parent, folders, names in os.walk(entry):
        interrupts.check()
        for name in (*folders, *names):
            with suppress(OSError):
                facts = os.lstat(os.path.join(parent, name))
                total += 0 if facts.st_ino in seen else facts.st_blocks * 512
                if facts.st_nlink > 1:
                    seen.add(facts.st_ino)
    return total


def _remove(entry: Path, only_looks: bool) -> bool:
    with caches.held_alone(entry) as is_free:
        mark = caches.mark_of(entry)
        was_just_used = mark.exists() and time.time() - mark.stat().st_mtime <= GRACE_SECONDS
        if not is_free or was_just_used or not entry.exists():
            return False
        if not only_looks:
            caches.remove_held(entry)
        return True


def clear_leftovers() -> None:
    """Removes what no entry needs any more: abandoned scratch folders, shared files, old answers and old locks."""
    caches.clear_abandoned()
    for path in caches.folder("shared").iterdir():
        with suppress(FileNotFoundError):
            if path.lstat().st_nlink == 1:
                path.unlink()
    for path in caches.folder(_ANSWERS).glob("[0-9a-f]*"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _ANSWER_SECONDS:
                path.unlink()
    _clear_old_locks()


def _clear_old_locks() -> None:
    """Each entry that was ever built leaves a lock file, whose time is that of its last use."""
    kinds = {"resolving", "volumes", *(each.name for each in caches.folder("used").glob("*/"))}
    for path in (lock for kind in kinds for lock in Path(settings.CACHE_DIR, kind).glob("*.lock")):
        with suppress(FileNotFoundError, BlockingIOError), path.open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if time.time() - path.stat().st_mtime > _LOCK_SECONDS:
                path.unlink()
