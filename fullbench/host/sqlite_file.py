"""Finds out what is wrong with the SQLite file, and says so with the file's name.

SQLite takes a missing or empty file for a new database, so that must be noticed before a connection is opened.
Nothing here opens the file itself, because closing it would release this process's locks on it.
"""

import os
import shutil
import sqlite3
import threading
from pathlib import Path

from django.conf import settings
from django.db import Error, connection

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.util.text import one_line

# Each of these exists in a data folder only once the folder has had a database.
IN_USE_MARK = "installed"
_SIGNS_OF_USE = (IN_USE_MARK, "secrets/django.key", "files/blobs", "origin", "published", "imports", "runs")

# With less room than this, SQLite may report a full disk as an error of input or output.
_LEAST_FREE_BYTES = 2**20
_RESTORE = NextStep("Restore your newest backup.", "fullbench restore FILE")
# Each thread has a connection of its own.
_last_seen = threading.local()


class Lost(Refusal):
    """The SQLite file is missing, empty or damaged, and only a backup can bring it back."""

    def __init__(self, cause: str, *next_steps: NextStep | str) -> None:
        super().__init__(Code.DATABASE_LOST, f"The database {path()} {cause}.", *(next_steps or [_RESTORE]))


def path() -> Path | None:
    """Returns the SQLite file, or None if the database is PostgreSQL."""
    if connection.vendor != "sqlite" or connection.settings_dict["NAME"] == ":memory:":
        return None
    return Path(connection.settings_dict["NAME"])


def require_present() -> None:
    """Raises Lost if the file was removed or emptied. It is quick enough to call for every request."""
    file = path()
    if file is None:
        return
    if _size(file):
        _reconnect_if_replaced(file)
    elif _folder_has_been_used():
        raise _gone("is empty" if os.path.exists(file) else "is missing")


def require_whole() -> None:
    """Raises Lost if the file was removed, emptied or cut short, and a Refusal if it cannot be opened."""
    require_present()
    file = path()
    if file is None or not _size(file):
        return
    try:
        has_tables = bool(connection.introspection.table_names())
        [(page_size,)] = _pragma("page_size")
    except Error as error:
        if refusal := _by_error_code(error, file):
            raise refusal from error
        raise
    if not has_tables and _folder_has_been_used():
        raise _gone("is empty")
    # SQLite reads a last page that is cut short as zeros. While a write-ahead log exists, the file may be mid-write.
    if _size(file) % int(page_size) and not _size(Path(f"{file}-wal")):
        raise Lost("is damaged: it has been cut short")


def require_sound() -> None:
    """Reads every page of the file, and raises Lost if any is damaged."""
    require_whole()
    file = path()
    if file is None or not _size(file):
        return
    try:
        [(verdict,)] = _pragma("quick_check(1)")
    except Error as error:
        if refusal := _by_error_code(error, file):
            raise refusal from error
        raise
    if verdict != "ok":
        raise Lost(f"is damaged: {one_line(verdict)[:200]}")


def explain(error: BaseException | None) -> Refusal | None:
    """Says what is wrong with the SQLite file, if that is what caused this error."""
    if isinstance(error, Lost):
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
    return _by_error_code(error, file)


def set_aside(suffix: str) -> Path | None:
    """Renames the file and its write-ahead log, so that a new database can be made. Returns the file's new name."""
    connection.close()
    file = path()
    assert file
    kept = Path(f"{file}{suffix}")
    for ending in ("", "-wal", "-shm"):
        part = Path(f"{file}{ending}")
        if _size(part):
            part.rename(f"{kept}{ending}")
        else:
            part.unlink(missing_ok=True)
    return kept if kept.exists() else None


def _by_error_code(error: Error, file: Path) -> Refusal | None:
    # The low byte of an extended error code is its primary code.
    code = getattr(error.__cause__, "sqlite_errorcode", 0) & 0xFF
    said = one_line(str(error))
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return Lost(f"is damaged or cut short ({said})")
    cannot_write = code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
    if code == sqlite3.SQLITE_FULL or (cannot_write and _has_no_room(file.parent)):
        message = f"The disk that holds the database {file} is full."
        return Refusal(Code.DISK_FULL, message, "Free some space on it, and try again. What was saved before is whole.")
    if cannot_write:
        message = f"The database {file} cannot be read or written ({said})."
        return Refusal(Code.DATABASE_ERROR, message, "Check its disk, and that this user may write it and its folder.")
    if code == sqlite3.SQLITE_BUSY:
        message = f"Another process has kept the database {file} locked."
        return Refusal(Code.DATABASE_ERROR, message, "Close any other program that has it open, and try again.")
    return None


def _reconnect_if_replaced(file: Path) -> None:
    """After a restore, this thread's connection would go on with the file that was set aside."""
    inode = file.stat().st_ino
    if not connection.in_atomic_block:
        if getattr(_last_seen, "inode", inode) != inode:
            connection.close()
        _last_seen.inode = inode


def _gone(state: str) -> Lost:
    next_step = (
        "If the site's database is PostgreSQL, set DATABASE_URL. "
        "To start afresh, set FULLBENCH_DATA_DIR to another folder."
    )
    return Lost(f"{state}, though its data folder has been in use", _RESTORE, next_step)


def _folder_has_been_used() -> bool:
    return any(os.path.exists(Path(settings.DATA_DIR, name)) for name in _SIGNS_OF_USE)


def _has_no_room(folder: Path) -> bool:
    return os.path.isdir(folder) and shutil.disk_usage(folder).free < _LEAST_FREE_BYTES


def _pragma(name: str) -> list[tuple[str]]:
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA {name}")
        return list(cursor.fetchall())


def _size(file: Path) -> int:
    try:
        return file.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        return 0
