"""Keeps a worker from going on after its site has been restored from a backup.

A restored database reuses the ids of jobs, so a worker from before the restore could write its result to another
job. And if the old database lives on beside the restored one, its workers would pay for the same attempts twice.
"""

from contextlib import suppress
from datetime import datetime
from functools import cache

from cachetools.func import ttl_cache
from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import Error, connection
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Exists

from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.host import database, sqlite_file

# This file in the store identifies the database that was last restored with it.
_MARKER = "restored-database"
# A bucket charges for each request, so it is asked no more often than this.
_STORE_CHECK_SECONDS = 10


class DatabaseReplaced(Refusal):
    """A refusal because another database has taken the place of the one that this process started with."""


@cache
def own_database() -> datetime | None:
    """Returns the time at which the database's first migration was applied, as read when this was first called.

    That time identifies the database that this process started with.
    """
    return _current_database()


def is_own_database() -> Exists:
    """Returns a condition that lets a query match only in the database that this process started with."""
    return Exists(MigrationRecorder.Migration.objects.filter(applied=own_database()))


def announce_restore() -> None:
    """Writes a marker into the file store that names this database as the one restored from a backup.

    Workers that use the same store with any other database stop when they see the marker.
    """
    default_storage.save(_MARKER, ContentFile(str(_current_database()).encode()))


def require_not_replaced() -> None:
    """Refuses if this process's database has been lost, or has been replaced by restoring a backup.

    The check is cheap enough to call often.
    """
    sqlite_file.require_present()
    # An outage of the database or the store is reported by the code that needs them.
    with suppress(Error):
        _require_same_database()
    with suppress(Error, Fault, OSError):
        _require_own_store()


def _require_same_database() -> None:
    """Refuses if a backup has been restored into the database, or is being restored, since this process started."""
    tables = connection.introspection.table_names()
    # An empty database is waited on. A service that restarted now would fill it, and so prevent the restore.
    is_another = "django_migrations" in tables and _current_database() != own_database()
    if is_another or database.RESTORING_TABLE in tables:
        message = "The database has been restored or replaced since this process started, so it has stopped."
        raise DatabaseReplaced(Code.RESTORED, message, "Start it again to work on the restored site.")


@ttl_cache(ttl=_STORE_CHECK_SECONDS)
def _require_own_store() -> None:
    """Refuses if the file store's marker shows that the site has been restored into a different database.

    Raises `Fault` if the store does not answer.
    """
    try:
        with default_storage.open(_MARKER) as file:
            restored_database = file.read().decode(errors="replace")
    except FileNotFoundError:
        return
    if restored_database != str(own_database()):
        store = settings.S3_URL or settings.DATA_DIR / "files"
        raise DatabaseReplaced(
            Code.RESTORED,
            "A backup of this site has been restored into another database, so this database's work has stopped.",
            f"Start again with the restored database. To go on with this one instead, delete {store}/{_MARKER}.",
        )


def _current_database() -> datetime | None:
    return MigrationRecorder.Migration.objects.order_by("pk").values_list("applied", flat=True).first()
