"""The folders in FULLBENCH_CACHE_DIR: entries that any process can rebuild, and scratch space.

An entry is the folder `KIND/KEY`. A process that uses one holds a shared `flock` on it, and removing one takes the
exclusive lock. The kernel drops the locks of a process that dies.
"""

import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from django.conf import settings
from filelock import FileLock, Timeout

from fullbench.host import cache_users, processes
from fullbench.util import interrupts

# Each pinned entry takes a file descriptor. Further entries are protected only by having been used recently.
_MAX_PINNED = 100
# The locked descriptor of each entry that the enclosing `pin_entries` block has asked for.
_pinned: ContextVar[dict[Path, int] | None] = ContextVar("pinned", default=None)
# This limits the disk space that finished work still takes.
_background_removals = threading.BoundedSemaphore(2)


def folder(kind: str) -> Path:
    """Returns the cache's subfolder named `kind`, and creates the subfolder if it is missing."""
    settings.CACHE_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    path: Path = settings.CACHE_DIR / kind
    path.mkdir(exist_ok=True)
    return path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Holds an exclusive lock for `path` against other threads and processes, until the block ends.

    The lock is a file named `PATH.lock`, which is created beside `path`. Waiting for the lock can be interrupted.
    """
    lock = FileLock(path.with_name(f"{path.name}.lock"))
    while True:
        with suppress(Timeout):
            lock.acquire(timeout=0.2)
            break
        interrupts.check()
    try:
        # Pruning removes a lock file that has long gone unused.
        os.utime(lock.lock_file)
        yield
    finally:
        lock.release()


def get_or_build(kind: str, key: str, build: Callable[[Path], object]) -> Path:
    """Returns the folder of a cache entry, and builds the entry first if it is missing.

    `build` is given an empty folder to fill. Other processes never see a partly built entry.
    """
    entry = folder(kind) / key
    while not _use_if_present(entry):
        with locked(entry):
            if not entry.is_dir():
                _build(entry, build)
    return entry


@contextmanager
def pin_entries() -> Iterator[None]:
    """Keeps the cache entries that are asked for within the block from being pruned until the block ends.

    Only the first 100 entries are protected in this way, since each takes a file descriptor.
    """
    descriptors: dict[Path, int] = {}
    token = _pinned.set(descriptors)
    try:
        yield
    finally:
        _pinned.reset(token)
        for descriptor in descriptors.values():
            os.close(descriptor)


def last_use_marker(entry: Path) -> Path:
    """Returns the marker file whose modification time says when a cache entry was last used.

    The modification time of the entry's own folder says when the entry was built.
    """
    markers = folder("used") / entry.parent.name
    markers.mkdir(exist_ok=True)
    return markers / entry.name


def discard(entry: Path) -> bool:
    """Removes a cache entry unless it is in use, and returns whether it is gone."""
    with lock_if_unused(entry) as is_unused:
        if is_unused:
            remove_locked(entry)
    return is_unused


@contextmanager
def lock_if_unused(entry: Path) -> Iterator[bool]:
    """Yields whether a cache entry is unused. If it is, nobody can start to use it until the block ends."""
    with ExitStack() as cleanup:
        is_unused = True
        try:
            descriptor = os.open(entry, os.O_RDONLY)
            cleanup.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except FileNotFoundError:
            pass
        except BlockingIOError:
            is_unused = False
        yield is_unused


def remove_locked(entry: Path) -> None:
    """Removes a cache entry that the caller has locked with `lock_if_unused`.

    The entry is moved away before it is deleted, so that no process can find it half deleted.
    """
    with scratch() as trash:
        with suppress(FileNotFoundError):
            entry.rename(trash / "entry")
        last_use_marker(entry).unlink(missing_ok=True)
        cache_users.remove_record(entry)


def deduplicate_files(tree: Path) -> None:
    """Replaces each file under `tree` with a hard link to the cache's shared copy of the same content.

    Files that are linked to the same copy share their timestamps.
    """
    # Paths are plain strings here, since making Path objects would take as long as the rest.
    shared = str(folder("shared"))
    for parent, _, names in os.walk(tree):
        interrupts.check()
        for name in names:
            # A file that cannot be linked stays as it is.
            with suppress(OSError):
                _link_to_shared_copy(parent, name, shared)


@contextmanager
def scratch(remove_in_background: bool = False) -> Iterator[Path]:
    """Yields a new, private temporary folder in the cache, and removes the folder when the block ends.

    With `remove_in_background`, a block that ends normally does not wait for the removal, unless too many others are
    under way. The process does wait before it exits. If it is killed, `clear_abandoned` removes the folder later.
    """
    path = Path(tempfile.mkdtemp(dir=folder("scratch")))
    with ExitStack() as cleanup:
        descriptor = os.open(path, os.O_RDONLY)
        cleanup.callback(os.close, descriptor)
        cleanup.callback(remove_tree, path)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield path
        if remove_in_background and _background_removals.acquire(blocking=False):
            later = ExitStack()
            later.callback(_background_removals.release)
            later.enter_context(cleanup.pop_all())
            threading.Thread(target=later.close, name="remove scratch", daemon=False).start()


def is_scratch_in_use(scratch_folder: Path) -> bool:
    """Returns whether the process that made a scratch folder is still using it."""
    with suppress(FileNotFoundError):
        descriptor = os.open(scratch_folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(descriptor)
    return False


def clear_abandoned() -> None:
    """Removes the cache's scratch folders that killed processes left behind, once they are a minute old."""
    for path in folder("scratch").iterdir():
        # Another process may be removing it too.
        with suppress(FileNotFoundError, processes.ProcessFailed):
            # A new folder is left alone, since it is unlocked for an instant after it is made.
            if time.time() - path.stat().st_mtime >= 60 and not is_scratch_in_use(path):
                remove_tree(path)


def remove_tree(path: Path) -> None:
    """Deletes a folder and all its contents, and does nothing if the folder is missing.

    It works even if untrusted code has left the folder unreadable, or nested deeper than Python can walk.
    """
    if not os.path.lexists(path):
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        with suppress(processes.ProcessFailed):
            processes.run(["chmod", "-R", "u+rwX", path])
        processes.run(["rm", "-rf", path])


def _build(entry: Path, build: Callable[[Path], object]) -> None:
    with scratch() as scratch_folder:
        draft = scratch_folder / "entry"
        draft.mkdir()
        build(draft)
        processes.run(["chmod", "-R", "u+w,a+rX", draft])
        # The user is recorded first, in case the process is killed as soon as the entry has appeared.
        cache_users.record_use(entry)
        draft.rename(entry)


def _use_if_present(entry: Path) -> bool:
    """Records a use of a cache entry, and returns whether the entry exists.

    Inside a `pin_entries` block, it also keeps the entry from being pruned until the block ends.
    """
    try:
        descriptor = os.open(entry, os.O_RDONLY)
    except FileNotFoundError:
        return False
    with ExitStack() as cleanup:
        cleanup.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        last_use_marker(entry).touch()
        cache_users.record_use(entry)
        # It may have been pruned while we waited for the lock.
        if not (entry.exists() and os.path.samestat(entry.stat(), os.fstat(descriptor))):
            return False
        pinned = _pinned.get()
        if pinned is not None and entry not in pinned and len(pinned) < _MAX_PINNED:
            pinned[entry] = descriptor
            cleanup.pop_all()
    return True


def _link_to_shared_copy(parent: str, name: str, shared: str) -> None:
    path = f"{parent}/{name}"
    status = os.lstat(path)
    if not stat.S_ISREG(status.st_mode):
        return
    digest = hashlib.sha256()
    # `hashlib.file_digest` clears a large buffer for each file, and most files are small.
    with open(path, "rb", buffering=0) as file:
        while block := file.read(min(status.st_size + 1, 2**20)):
            digest.update(block)
    shared_name = f"{digest.hexdigest()}-{stat.S_IMODE(status.st_mode):o}"
    shared_copy = f"{shared}/{shared_name}"
    try:
        os.link(path, shared_copy)
    except FileExistsError:
        if not os.path.samestat(os.stat(shared_copy), status):
            new_link = f"{parent}/{shared_name}"
            os.link(shared_copy, new_link)
            os.replace(new_link, path)
