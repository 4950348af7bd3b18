"""Finds out what is wrong with the SQLite file, and says so with the file's name. On PostgreSQL it does nothing.

There are three checks, each slower and more thorough than the last: `require_present`, `require_whole` and
`require_sound`. SQLite takes a missing or empty file for a new database, so that must be noticed before a connection
is opened. Nothing here opens the file itself, because closing it would release this process's locks on it.
"""

import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.db import Error, connection

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.util.text import one_line

INSTALLED_MARKER = "installed"
# Each of these exists in a data folder only once the folder has had a database.
_SIGNS_OF_USE = (INSTALLED_MARKER, "secrets/django.key", "files/blobs", "origin", "published", "imports", "runs")

# With less room than this, SQLite may report a full disk as an I/O error.
_MIN_FREE_BYTES = 2**20
_RESTORE = NextStep("Restore your newest backup.", "fullbench restore FILE")
# Holds the file's inode as each thread last saw it, since each thread has a connection of its own.
_last_seen = threading.local()


class DatabaseLost(Refusal):
    """A refusal because the SQLite file is missing, empty or damaged, which only a backup can fix."""

    def __init__(self, problem: str, *more_steps: str) -> None:
        super().__init__(Code.DATABASE_LOST, f"The database {path()} {problem}.", _RESTORE, *more_steps)


def path() -> Path | None:
    """Returns the SQLite file, or None if the database is PostgreSQL."""
    if connection.vendor != "sqlite" or connection.settings_dict["NAME"] == ":memory:":
        return None
    return Path(connection.settings_dict["NAME"])


def require_present() -> None:
    """Raises `DatabaseLost` if the site's SQLite file was removed or emptied. It is quick enough for every request.

    A new data folder with no database yet passes. If the file has been replaced, this thread's database connection is
    closed, so that it reopens on the new file. On PostgreSQL it does nothing.
    """
    file = path()
    if file is None:
        return
    if _size(file):
        _reconnect_if_replaced(file)
    elif _data_folder_has_been_used():
        raise _vanished("is empty" if os.path.exists(file) else "is missing")


def require_whole() -> None:
    """Raises `DatabaseLost` if the SQLite file was removed, emptied or truncated, and refuses if it does not open."""
    require_present()
    file = path()
    if file is None or not _size(file):
        return
    with _translate_errors(file):
        has_tables = bool(connection.introspection.table_names())
        page_size = int(_pragma("page_size"))
    if not has_tables and _data_folder_has_been_used():
        raise _vanished("is empty")
    # SQLite reads a truncated last page as zeros. While a write-ahead log exists, the file may be in mid-write.
    if _size(file) % page_size and not _size(Path(f"{file}-wal")):
        raise DatabaseLost("is damaged: it has been cut short")


def require_sound() -> None:
    """Reads every page of the SQLite file, and raises `DatabaseLost` if any is damaged."""
    require_whole()
    file = path()
    if file is None or not _size(file):
        return
    with _translate_errors(file):
        verdict = _pragma("quick_check(1)")
    if verdict != "ok":
        raise DatabaseLost(f"is damaged: {one_line(verdict)[:200]}")


def explain(error: BaseException | None) -> Refusal | None:
    """Returns a refusal that says what is wrong with the SQLite file, or None if the error has another cause."""
    if isinstance(error, DatabaseLost):
        return error
    file = path()
    if file is None or not isinstance(error, Error):
        return None
    try:
        require_present()
        if "no such table" in str(error):
            require_whole()
    except Refusal as refusal:
        return refusal
    except Error:
        return None
    return _refusal_for(error, file)


def set_aside(suffix: str) -> Path | None:
    """Adds `suffix` to the names of the SQLite file and its write-ahead log, to make way for a new database.

    The database connection is closed first, and empty files are deleted instead. Returns the SQLite file's new path, or
    None if the file was missing or empty.
    """
    connection.close()
    file = path()
    assert file
    renamed = Path(f"{file}{suffix}")
    for ending in ("", "-wal", "-shm"):
        part = Path(f"{file}{ending}")
        if _size(part):
            part.rename(f"{renamed}{ending}")
        else:
            part.unlink(missing_ok=True)
    return renamed if renamed.exists() else None


@contextmanager
def _translate_errors(file: Path) -> Iterator[None]:
    try:
        yield
    except Error as error:
        if refusal := _refusal_for(error, file):
            raise refusal from error
        raise


def _refusal_for(error: Error, file: Path) -> Refusal | None:
    # The low byte of an extended error code is its primary code.
    code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF
    details = one_line(str(error))
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return DatabaseLost(f"is damaged or cut short ({details})")
    cannot_write = code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
    if code == sqlite3.SQLITE_FULL or (cannot_write and _is_disk_full(file.parent)):
        step = "Free some space on it, and try again. What was saved before is whole."
        return Refusal(Code.DISK_FULL, f"The disk that holds the database {file} is full.", step)
    if cannot_write:
        step = "Check its disk, and that this user may write it and its folder."
        return Refusal(Code.DATABASE_ERROR, f"The database {file} cannot be read or written ({details}).", step)
    if code == sqlite3.SQLITE_BUSY:
        step = "Close any other program that has it open, and try again."
        return Refusal(Code.DATABASE_ERROR, f"Another process has kept the database {file} locked.", step)
    return None


def _reconnect_if_replaced(file: Path) -> None:
    """Closes this thread's database connection if the SQLite file has been replaced, as by restoring a backup.

    An open connection would go on using the old file. Nothing is closed during a transaction.
    """
    inode = file.stat().st_ino
    if not connection.in_atomic_block:
        if getattr(_last_seen, "inode", inode) != inode:
            connection.close()
        _last_seen.inode = inode


def _vanished(state: str) -> DatabaseLost:
    return DatabaseLost(
        f"{state}, though its data folder has been in use",
        "If the site's database is PostgreSQL, set DATABASE_URL.",
        "To start afresh, set FULLBENCH_DATA_DIR to another folder.",
    )


def _data_folder_has_been_used() -> bool:
    return any(os.path.exists(Path(settings.DATA_DIR, name)) for name in _SIGNS_OF_USE)


def _is_disk_full(folder: Path) -> bool:
    return os.path.isdir(folder) and shutil.disk_usage(folder).free < _MIN_FREE_BYTES


def _pragma(name: str) -> str:
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA {name}")
        [(value,)] = cursor.fetchall()
    return str(value)


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        return 0
