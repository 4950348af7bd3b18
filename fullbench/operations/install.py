"""Prepares the data folder, the database and the secret key, on first use and after an upgrade."""

from contextlib import AbstractContextManager

from django.conf import settings
from django.db import connection

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import caches, database, sqlite_file
from fullbench.operations import secret_key


def install(*, checks_secret_key: bool = True) -> None:
    """Creates the data folder, the database and Django's secret key if they are missing, and applies new migrations.

    Many processes can call it at once. Refuses if the SQLite file is lost, if a restore has not finished, or if the
    secret key's file is lost or wrong. If `checks_secret_key` is false, the secret key is not created, loaded or
    verified.
    """
    with lock_data_folder():
        sqlite_file.require_whole()
        if database.RESTORING_TABLE in connection.introspection.table_names():
            step = NextStep("Start it again.", "fullbench restore FILE")
            raise Refusal(Code.RESTORE_UNFINISHED, "A restore into this database has not finished.", step)
        secret_key.require_source()
        if not database.is_current():
            with database.one_host_at_a_time():
                database.migrate()
        marker = settings.DATA_DIR / sqlite_file.INSTALLED_MARKER
        if not marker.exists():
            marker.touch()
        if checks_secret_key:
            secret_key.load_or_create()


def lock_data_folder() -> AbstractContextManager[None]:
    """Creates the data folder if need be, and returns the lock that installing and restoring hold."""
    settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    return caches.locked(settings.DATA_DIR / "install")
