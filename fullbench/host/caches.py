"""Folders in FULLBENCH_CACHE_DIR: entries that any process can rebuild, and scratch space."""

import fcntl
import hashlib
import os
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from django.conf import settings
from filelock import FileLock, Timeout

from fullbench.host import cache_users, processes
from fullbench.util import interrupts

# Each takes a file descriptor. Past these, an entry is kept only by having been used lately.
_MOST_HELD = 100
_held: ContextVar[dict[Path, int] | None] = ContextVar("held", default=None)


def folder(kind: str) -> Path:
    settings.CACHE_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    path: Path = settings.CACHE_DIR / kind
    path.mkdir(exist_ok=True)
    return path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Shuts out other threads and processes. A holder that dies lets go."""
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
    """The folder for this key. `build` fills an empty one, once; it appears whole or not at all."""
    path = folder(kind) / key
    while not _take_up(path):
        with locked(path):
            if not path.is_dir():
                with scratch() as place:
                    (draft := place / "entry").mkdir()
                    build(draft)
                    processes.run(["chmod", "-R", "u+w,a+rX", draft])
                    # This comes first, in case the process is killed as soon as the entry has appeared.
                    cache_users.record(path)
                    draft.rename(path)
    return path


@contextmanager
def in_use() -> Iterator[None]:
    """No entry that is asked for within the block is pruned before it ends."""
    held: dict[Path, int] = {}
    token = _held.set(held)
    try:
        yield
    finally:
        _held.reset(token)
        for holder in held.values():
            os.close(holder)


def mark_of(entry: Path) -> Path:
    """A file whose time is that of the entry's last use. The entry's own time says when it was built."""
    (kind := folder("used") / entry.parent.name).mkdir(exist_ok=True)
    return kind / entry.name


def _take_up(path: Path) -> bool:
    """False if it is not there."""
    try:
        holder = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    with ExitStack() as closing:
        closing.callback(os.close, holder)
        fcntl.flock(holder, fcntl.LOCK_SH)
        mark_of(path).touch()
        cache_users.record(path)
        # It may have been pruned while we waited.
        if not (path.exists() and os.path.samestat(path.stat(), os.fstat(holder))):
            return False
        if (held := _held.get()) is not None and path not in held and len(held) < _MOST_HELD:
            held[path] = holder
            closing.pop_all()
    return True


def discard(entry: Path) -> bool:
    """Removes the entry unless it is in use, and returns whether it has gone."""
    with held_alone(entry) as is_free:
        if is_free:
            remove_held(entry)
    return is_free


@contextmanager
def held_alone(entry: Path) -> Iterator[bool]:
    """Yields whether nobody is using the entry. If so, nobody can start to until the block ends."""
    with ExitStack() as closing:
        is_free = True
        try:
            holder = os.open(entry, os.O_RDONLY)
            closing.callback(os.close, holder)
            fcntl.flock(holder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except FileNotFoundError:
            pass
        except BlockingIOError:
            is_free = False
        yield is_free


def remove_held(entry: Path) -> None:
    """Removes an entry within `held_alone`. It goes at once, by being moved, so nobody can find half of it."""
    with scratch() as place:
        with suppress(FileNotFoundError):
            entry.rename(place / "entry")
        mark_of(entry).unlink(missing_ok=True)
        cache_users.forget(entry)


def deduplicate_files(tree: Path) -> None:
    """Makes each file a hard link to the one copy of its content. Their times are then no longer their own."""
    store = folder("shared")
    for parent, _, names in os.walk(tree):
        interrupts.check()
        for path in (Path(parent, name) for name in names):
            # A file that cannot be shared simply stays as it is.
            with suppress(OSError):
                if not stat.S_ISREG(mode := path.lstat().st_mode):
                    continue
                with path.open("rb") as file:
                    twin = store / f"{hashlib.file_digest(file, 'sha256').hexdigest()}-{stat.S_IMODE(mode):o}"
                try:
                    os.link(path, twin)
                except FileExistsError:
                    if not twin.samefile(path):
                        os.link(twin, spare := path.with_name(twin.name))
                        spare.replace(path)


@contextmanager
def scratch() -> Iterator[Path]:
    """A private folder that is removed afterwards, or by `clear_abandoned` if this process is killed."""
    path = Path(tempfile.mkdtemp(dir=folder("scratch")))
    holder = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(holder, fcntl.LOCK_EX)
        yield path
    finally:
        try:
            remove_tree(path)
        finally:
            os.close(holder)


def is_scratch_in_use(scratch_folder: Path) -> bool:
    """Whether the process that made it is still using it."""
    with suppress(FileNotFoundError):
        holder = os.open(scratch_folder, os.O_RDONLY)
        try:
            fcntl.flock(holder, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(holder)
    return False


def clear_abandoned() -> None:
    for path in folder("scratch").iterdir():
        # Another process may be clearing it too.
        with suppress(FileNotFoundError, processes.ProcessFailed):
            # A folder is unlocked for an instant after it is made.
            if time.time() - path.stat().st_mtime >= 60 and not is_scratch_in_use(path):
                remove_tree(path)


def remove_tree(path: Path) -> None:
    """Removes a tree that untrusted code may have left unreadable, or deeper than Python can walk."""
    if not os.path.lexists(path):
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        with suppress(processes.ProcessFailed):
            processes.run(["chmod", "-R", "u+rwX", path])
        processes.run(["rm", "-rf", path])
