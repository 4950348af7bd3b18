"""First use: the data folder, the secrets and the database."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import caches, sqlite_file
from fullbench.operations import secret_key

RESTORING = "fullbench_restoring"
_LOCK = int.from_bytes(b"fullbnch")


def is_installed() -> bool:
    """Returns whether the database has been made. Refuses if it was an SQLite file that has been lost."""
    sqlite_file.require_whole()
    if connection.vendor == "sqlite" and not Path(connection.settings_dict["NAME"]).exists():
        return False
    return "django_migrations" in connection.introspection.table_names()


def is_current() -> bool:
    executor = MigrationExecutor(connection)
    return not executor.migration_plan(executor.loader.graph.leaf_nodes())


def install(*, checks_secret_key: bool = True) -> None:
    """Makes what is missing and applies new migrations. Safe to call from many processes at once."""
    settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
    with caches.locked(settings.DATA_DIR / "install"):
        sqlite_file.require_whole()
        if RESTORING in connection.introspection.table_names():
            raise Refusal(
                Code.RESTORE_UNFINISHED,
                "A restore into this database has not finished.",
                NextStep("Start it again.", "fullbench restore FILE"),
            )
        secret_key.require_source()
        if not is_current():
            with one_host_at_a_time():
                migrate()
        if not (mark := settings.DATA_DIR / sqlite_file.IN_USE_MARK).exists():
            mark.touch()
        if checks_secret_key:
            secret_key.settle()


def migrate() -> None:
    call_command("migrate", verbosity=0, interactive=False)


@contextmanager
def restoring() -> Iterator[None]:
    """Until the block has ended well, a table of no other use keeps every host from the database."""
    if RESTORING not in (found := connection.introspection.table_names()) and found:
        step = "Give it an empty one, and restore before anything else is started."
        raise Refusal(Code.NOT_EMPTY, "The database has been used, and a restore replaces nothing.", step)
    with connection.cursor() as cursor:
        cursor.execute(f"CREATE TABLE IF NOT EXISTS {RESTORING} (id integer)")
    yield
    with connection.cursor() as cursor:
        cursor.execute(f"DROP TABLE {RESTORING}")


@contextmanager
def one_host_at_a_time() -> Iterator[None]:
    if connection.vendor != "postgresql":
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_LOCK])
    try:
        yield
    finally:
        # That lets go of the lock.
        connection.close()
