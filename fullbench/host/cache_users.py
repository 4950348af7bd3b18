"""Records which benchmarks have used each cache entry, so that a deleted one's entries can be found.

An entry is named by its content, so several benchmarks may share it. The record is one empty file for each user, at
`users/KIND/KEY/USER` in the cache.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from django.conf import settings

# The user of an entry that was asked for outside any benchmark's work.
UNKNOWN_USER = "nobody"

_current = ContextVar("cache_user", default=UNKNOWN_USER)


@contextmanager
def attributed_to(user: str) -> Iterator[None]:
    """Records this user for every cache entry that is asked for within the block."""
    token = _current.set(user)
    try:
        yield
    finally:
        _current.reset(token)


def record(entry: Path) -> None:
    folder = _folder_of(entry)
    # Another process may be removing the entry, and its record with it. The caller then starts again.
    with suppress(FileNotFoundError):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _current.get()).touch()


def users_of(entry: Path) -> set[str]:
    """Returns the entry's users. It has none if only an earlier release has used it."""
    return {mark.name for mark in _folder_of(entry).glob("*")}


def entries_used_by(users: set[str]) -> set[Path]:
    marks = Path(settings.CACHE_DIR).glob("users/*/*/*")
    return {Path(settings.CACHE_DIR, *mark.parts[-3:-1]) for mark in marks if mark.name in users}


def remove_users(entry: Path, users: set[str]) -> None:
    for user in users:
        (_folder_of(entry) / user).unlink(missing_ok=True)


def forget(entry: Path) -> None:
    shutil.rmtree(_folder_of(entry), ignore_errors=True)


def _folder_of(entry: Path) -> Path:
    return Path(settings.CACHE_DIR, "users", entry.parent.name, entry.name)
