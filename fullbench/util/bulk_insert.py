"""Inserts many rows at once, where `bulk_create` would spend most of its time on building SQL."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connections
from django.db.models import Model

# The database takes values of these field types without conversion.
_PLAIN_TYPES = ("CharField", "TextField", "BooleanField", "PositiveIntegerField")


def insert_rows(
    model: type[Model], fields: Sequence[Any], rows: Iterable[Sequence[Any]], on_conflict: str = ""
) -> None:
    """Inserts many rows into a model's table with raw SQL. Each row has a value for every one of `fields`, in order.

    No default is filled in, not even a timestamp. `on_conflict` is an optional SQL `ON CONFLICT` clause.
    """
    database = connections["default"]
    needs_conversion = [field.get_internal_type() not in _PLAIN_TYPES for field in fields]

    def prepare(row: Sequence[Any]) -> list[Any]:
        return [
            field.get_db_prep_save(value, database) if convert and value is not None else value
            for field, convert, value in zip(fields, needs_conversion, row, strict=True)
        ]

    table = database.ops.quote_name(model._meta.db_table)
    columns = ", ".join(database.ops.quote_name(field.column) for field in fields)
    placeholders = ", ".join(["%s"] * len(fields))
    values = [prepare(row) for row in rows]
    with database.cursor() as cursor:
        cursor.executemany(f"INSERT INTO {table} ({columns}) VALUES ({placeholders}) {on_conflict}", values)
