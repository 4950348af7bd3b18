"""Records which benchmarks have used each cache entry, so that a deleted benchmark's entries can be found.

An entry is named by its content, so several benchmarks may share it. In this module, a "user" is the name of something
that uses an entry, such as a benchmark, and not a person. The record is one empty file for each user, at
`users/KIND/KEY/USER` in the cache.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from django.conf import settings

# The user that is recorded when an entry is asked for outside any benchmark's work.
UNKNOWN_USER = "nobody"

_current_user = ContextVar("cache_user", default=UNKNOWN_USER)


@contextmanager
def attributed_to(user: str) -> Iterator[None]:
    """Records `user`, a name such as a benchmark's, as a user of every cache entry requested within the block."""
    token = _current_user.set(user)
    try:
        yield
    finally:
        _current_user.reset(token)


def record_use(entry: Path) -> None:
    """Records that a cache entry is used by the benchmark, or other user, that `attributed_to` currently names."""
    folder = _users_folder(entry)
    # Another process may be removing the entry, and its record with it. The caller then starts again.
    with suppress(FileNotFoundError):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _current_user.get()).touch()


def users_of(entry: Path) -> set[str]:
    """Returns the names of the benchmarks, or other users, that are recorded as having used a cache entry.

    The set is empty if only an earlier release of Fullbench has used the entry.
    """
    return {marker.name for marker in _users_folder(entry).glob("*")}


def entries_used_by(users: set[str]) -> set[Path]:
    """Returns the cache entries that any of `users`, which are names such as benchmarks', is recorded as using."""
    markers = Path(settings.CACHE_DIR).glob("users/*/*/*")
    return {Path(settings.CACHE_DIR, *marker.parts[-3:-1]) for marker in markers if marker.name in users}


def remove_users(entry: Path, users: set[str]) -> None:
    """Removes these names from the record of which benchmarks have used a cache entry. The entry itself stays."""
    for user in users:
        (_users_folder(entry) / user).unlink(missing_ok=True)


def remove_record(entry: Path) -> None:
    """Removes the whole record of who has used a cache entry."""
    shutil.rmtree(_users_folder(entry), ignore_errors=True)


def _users_folder(entry: Path) -> Path:
    return Path(settings.CACHE_DIR, "users", entry.parent.name, entry.name)
