"""The database as lines of JSON, which either kind of database can take in again."""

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

# An app, and the name of a migration of its.
Node = tuple[str, str]
# Workers and wake-ups, failed ones too, are of the moment. The queue's rows hold pickles, which no restore may load.
_PASSING = ("django_q_ormq", "django_q_task", "operations_worker")


def schema() -> list[Node]:
    return list(MigrationLoader(None).graph.leaf_nodes())


def models_at(nodes: list[Node]) -> dict[str, type[Model]]:
    """By their tables, as they were after those migrations."""
    loader = MigrationLoader(None)
    if unknown := [node for node in nodes if node not in loader.graph.nodes]:
        message = f"The backup is of a later Fullbench: this one lacks the migration {'.'.join(unknown[0])[:100]}."
        raise Refusal(Code.BACKUP_TOO_NEW, message, "Upgrade, then restore it.")
    every = loader.project_state(nodes).apps.get_models(include_auto_created=True)
    return {each._meta.db_table: each for each in every if not each._meta.proxy and each._meta.db_table not in _PASSING}


@contextmanager
def one_moment() -> Iterator[None]:
    """All reads see the same state, and no writer waits. Django's own transaction would lock SQLite."""
    with connection.cursor() as cursor:
        cursor.execute("BEGIN" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


def lines_of(model: type[Model]) -> Iterator[bytes]:
    """The first names the columns."""
    names = [field.attname for field in model._meta.concrete_fields]
    yield json.dumps(names).encode() + b"\n"
    for row in model._base_manager.order_by("pk").values_list(*names).iterator(500):
        yield json.dumps(row, default=_as_text).encode() + b"\n"


def _as_text(value: Any) -> str:
    return base64.b64encode(value).decode() if isinstance(value, bytes | memoryview) else str(value)


def replace_all(nodes: list[Node], models: dict[str, type[Model]], read: Callable[[str], Iterator[bytes]]) -> None:
    """Migrates as far as those, and puts the rows in the place of any that the migrations made."""
    MigrationExecutor(connection).migrate(nodes)
    # References are checked when it commits, so the order of tables is of no account.
    with transaction.atomic(), connection.cursor() as cursor:
        for table in models:
            cursor.execute(f"DELETE FROM {connection.ops.quote_name(table)}")
        for table, model in models.items():
            lines = read(table)
            known = {field.attname: field for field in model._meta.concrete_fields}
            fields = [known[name] for name in json.loads(next(lines))]
            while batch := [_read(fields, line) for line in islice(lines, 500)]:
                bulk_insert.insert_rows(model, fields, batch)
        for statement in connection.ops.sequence_reset_sql(no_style(), list(models.values())):
            cursor.execute(statement)


def _read(fields: list[Any], line: bytes) -> list[Any]:
    pairs = zip(fields, json.loads(line), strict=True)
    return [None if value is None else field.to_python(value) for field, value in pairs]
