"""The state of the database's schema: whether it exists, is up to date, or is being restored."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import sqlite_file

# This table has no content. It exists from the start of a restore until the restore has succeeded.
RESTORING_TABLE = "fullbench_restoring"
_ADVISORY_LOCK_ID = int.from_bytes(b"fullbnch")


def is_installed() -> bool:
    """Returns whether the database's tables have been created. Refuses if the site's SQLite file has been lost."""
    sqlite_file.require_whole()
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        return False
    return "django_migrations" in connection.introspection.table_names()


def is_current() -> bool:
    """Returns whether every migration has been applied."""
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def migrate() -> None:
    """Applies every migration that is waiting, and prints nothing."""
    call_command("migrate", verbosity=0, interactive=False)


@contextmanager
def marked_as_restoring() -> Iterator[None]:
    """Marks the database as being restored, so that no machine uses it until the block has succeeded.

    Refuses a database that already has tables, unless an unfinished restore left them.

    The mark is an empty table, RESTORING_TABLE. It stays in place if the block raises an error.
    """
    tables = connection.introspection.table_names()
    if tables and RESTORING_TABLE not in tables:
        step = "Give it an empty one, and restore before anything else is started."
        raise Refusal(Code.NOT_EMPTY, "The database has been used, and a restore replaces nothing.", step)
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE IF NOT EXISTS {RESTORING_TABLE} (id integer)")
    yield
    with connection.cursor() as cursor:
        cursor.execute(f"DROP TABLE {RESTORING_TABLE}")


@contextmanager
def one_host_at_a_time() -> Iterator[None]:
    """Holds a PostgreSQL advisory lock during the block, so that no two machines migrate or restore at once.

    The database connection is closed afterwards, to release the lock. On SQLite, which has only one machine, it does
    nothing.
    """
    if connection.vendor != "postgresql":
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK_ID])
    try:
        yield
    finally:
        # Closing the connection releases the lock.
        connection.close()
