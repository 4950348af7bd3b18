"""Records which benchmarks have used each cache entry, so that a deleted benchmark's entries can be found.

An entry is named by its content, so several benchmarks may share it. The record is one empty file for each user, at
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
    """Records this user for every cache entry that is asked for within the block."""
    token = _current_user.set(user)
    try:
        yield
    finally:
        _current_user.reset(token)


def record_use(entry: Path) -> None:
    """Adds the current user to a cache entry's users."""
    folder = _users_folder(entry)
    # Another process may be removing the entry, and its record with it. The caller then starts again.
    with suppress(FileNotFoundError):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _current_user.get()).touch()


def users_of(entry: Path) -> set[str]:
    """Returns a cache entry's users. There are none if only an earlier release has used it."""
    return {marker.name for marker in _users_folder(entry).glob("*")}


def entries_used_by(users: set[str]) -> set[Path]:
    """Returns the cache entries that any of these users has used."""
    markers = Path(settings.CACHE_DIR).glob("users/*/*/*")
    return {Path(settings.CACHE_DIR, *marker.parts[-3:-1]) for marker in markers if marker.name in users}


def remove_users(entry: Path, users: set[str]) -> None:
    """Takes these users out of a cache entry's record, and leaves the entry itself."""
    for user in users:
        (_users_folder(entry) / user).unlink(missing_ok=True)


def remove_record(entry: Path) -> None:
    """Removes the whole record of who has used a cache entry."""
    shutil.rmtree(_users_folder(entry), ignore_errors=True)


def _users_folder(entry: Path) -> Path:
    return Path(settings.CACHE_DIR, "users", entry.parent.name, entry.name)
