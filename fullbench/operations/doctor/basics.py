"""What `fullbench doctor` checks of the settings."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.db import DatabaseError, connection

from fullbench.errors import Fault, Refusal
from fullbench.hooks import Finding
from fullbench.host import sqlite_file, storage
from fullbench.operations import install
from fullbench.util.text import one_line

_ROOM = 3 * 2**30


def examine() -> Iterator[Finding]:
    yield _folder("data folder", settings.DATA_DIR, "FULLBENCH_DATA_DIR")
    yield _folder("cache folder", settings.CACHE_DIR, "FULLBENCH_CACHE_DIR")
    yield _database()
    yield from [_store()] if settings.S3_URL else []
    git = shutil.which("git")
    yield Finding("settings", "git", bool(git), git or "git is not installed.", "Install git.")


def _folder(name: str, path: Path, setting: str) -> Finding:
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    cure = f"Set {setting} to a folder that you can write, with 3 GB free."
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        return Finding("settings", name, False, f"{path} cannot be written.", cure)
    free = shutil.disk_usage(nearest).free
    return Finding("settings", name, free >= _ROOM, f"{path}, {free / 2**30:.0f} GB free", cure)


def _database() -> Finding:
    try:
        sqlite_file.require_sound()
        state = "ready" if install.is_installed() else "made on first use"
    except Refusal as refusal:
        return Finding("settings", "database", False, refusal.message, refusal.terminal_advice)
    except (DatabaseError, OSError) as error:
        return Finding("settings", "database", False, one_line(str(error)), "Check DATABASE_URL.")
    return Finding("settings", "database", True, f"{connection.display_name}, {state}")


def _store() -> Finding:
    try:
        storage.require_reachable()
    except Fault as error:
        return Finding("settings", "store", False, str(error), "The bucket must exist already.")
    return Finding("settings", "store", True, settings.S3_URL)
