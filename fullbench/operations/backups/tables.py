"""Dumps the database's tables as lines of JSON, and loads them into either kind of database."""

import base64
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.loader import MigrationLoader
from django.db.models import Model

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util import bulk_insert

# An app's label, and the name of one of its migrations.
MigrationKey = tuple[str, str]

# Workers and wake-ups mean nothing after a restore. The queue's rows also hold pickles, which no restore may load.
_SKIPPED_TABLES = ("django_q_ormq", "django_q_task", "operations_worker")
_BATCH_SIZE = 500


def current_schema() -> list[MigrationKey]:
    """Returns (app label, migration name) for the newest migration of each app in the code, whether applied or not."""
    return list(MigrationLoader(None).graph.leaf_nodes())


def resolve_schema(schema: list[MigrationKey]) -> list[MigrationKey]:
    """Returns the migrations that a backup lists, under the names that they have in this release after squashing.

    Refuses if a migration is unknown, which means that a later release of Fullbench made the backup.
    """
    loader = MigrationLoader(None)
    # A release's backups name the last of the migrations that have since been squashed into one.
    squashed = {tuple(migration.replaces[-1]): key for key, migration in loader.replacements.items()}
    resolved = [squashed.get(migration, migration) for migration in schema]
    for migration in resolved:
        if migration not in loader.graph.nodes:
            message = f"The backup is of a later Fullbench: this one lacks the migration {'.'.join(migration)[:100]}."
            raise Refusal(Code.BACKUP_TOO_NEW, message, "Upgrade, then restore it.")
    return resolved


def models_at(schema: list[MigrationKey]) -> dict[str, type[Model]]:
    """Returns the Django models that a backup holds, by table name, as they were after the migrations in `schema`."""
    models = MigrationLoader(None).project_state(schema).apps.get_models(include_auto_created=True)
    return {
        model._meta.db_table: model
        for model in models
        if not model._meta.proxy and model._meta.db_table not in _SKIPPED_TABLES
    }


@contextmanager
def consistent_read() -> Iterator[None]:
    """Makes all reads in the block see one state of the database. Unlike `atomic`, it blocks no writer on SQLite."""
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def dump_table(model: type[Model]) -> Iterator[bytes]:
    """Yields a table as lines of JSON: first the columns' names, and then each row."""
    columns = [field.attname for field in model._meta.concrete_fields]
    yield json.dumps(columns).encode() + b"\n"
    for row in model._base_manager.order_by("pk").values_list(*columns).iterator(_BATCH_SIZE):
        yield json.dumps(row, default=_as_text).encode() + b"\n"


def load_tables(
    schema: list[MigrationKey], models: dict[str, type[Model]], read_lines: Callable[[str], Iterator[bytes]]
) -> None:
    """Migrates the database to a backup's schema, and replaces every table's rows with the backup's rows.

    Rows that the migrations themselves inserted are replaced too.
    """
    MigrationExecutor(connection).migrate(schema)
    # Foreign keys are checked at the commit, so the order of the tables does not matter.
    with transaction.atomic(), connection.cursor() as cursor:
        for table in models:
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(table)}")
        for table, model in models.items():
            _load_table(model, read_lines(table))
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
            cursor.execute(statement)


def _load_table(model: type[Model], lines: Iterator[bytes]) -> None:
    field_by_column = {field.attname: field for field in model._meta.concrete_fields}
    fields = [field_by_column[column] for column in json.loads(next(lines))]
    while rows := [_parse_row(fields, line) for line in islice(lines, _BATCH_SIZE)]:
        bulk_insert.insert_rows(model, fields, rows)


def _parse_row(fields: list[Any], line: bytes) -> list[Any]:
    values = json.loads(line)
    return [None if value is None else field.to_python(value) for field, value in zip(fields, values, strict=True)]


def _as_text(value: Any) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)
