"""Checks that the data folder, the cache folder, the database, the store and git can be used."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connection

from fullbench.errors import Fault, Refusal
from fullbench.hooks import Finding
from fullbench.host import database, sqlite_file, storage
from fullbench.util.text import one_line

_MIN_FREE_BYTES = 3 * 2**30


def check_basics() -> Iterator[Finding]:
    """Yields one `doctor` finding each for the data folder, the cache folder, the database, any S3 bucket, and git."""
    yield _check_folder("data folder", settings.DATA_DIR, "FULLBENCH_DATA_DIR")
    yield _check_folder("cache folder", settings.CACHE_DIR, "FULLBENCH_CACHE_DIR")
    yield _check_database()
    if settings.S3_URL:
        yield _check_bucket()
    git = shutil.which("git")
    yield Finding("settings", "git", bool(git), git or "git is not installed.", "Install git.")


def _check_folder(name: str, path: Path, variable: str) -> Finding:
    # The folder is made on first use, so until then its nearest ancestor is checked.
    existing = next(folder for folder in (path, *path.parents) if os.path.exists(folder))
    fix = f"Set {variable} to a folder that you can write, with 3 GB free."
    if not (existing.is_dir() and os.access(existing, os.W_OK | os.X_OK)):
        return Finding("settings", name, False, f"{path} cannot be written.", fix)
    free = shutil.disk_usage(existing).free
    return Finding("settings", name, free >= _MIN_FREE_BYTES, f"{path}, {free / 2**30:.0f} GB free", fix)


def _check_database() -> Finding:
    try:
        sqlite_file.require_sound()
        state = "ready" if database.is_installed() else "made on first use"
    except Refusal as refusal:
        return Finding("settings", "database", False, refusal.message, refusal.terminal_advice)
    except (DatabaseError, OSError) as error:
        return Finding("settings", "database", False, one_line(str(error)), "Check DATABASE_URL.")
    return Finding("settings", "database", True, f"{connection.display_name}, {state}")


def _check_bucket() -> Finding:
    try:
        storage.require_reachable()
    except Fault as error:
        return Finding("settings", "store", False, str(error), "The bucket must exist already.")
    return Finding("settings", "store", True, settings.S3_URL)
