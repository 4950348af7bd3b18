"""Writing many rows at once, where `bulk_create` would spend most of its time on building SQL."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.db import connections
from django.db.models import Model

# The database takes these as they are.
_PLAIN = ("CharField", "TextField", "BooleanField", "PositiveIntegerField")


def insert_rows(
    model: type[Model], fields: Sequence[Any], rows: Iterable[Sequence[Any]], on_conflict: str = ""
) -> None:
    """Each row has a value for each field. Nothing is filled in, not even the time of now."""
    database = connections["default"]
    quote, special = database.ops.quote_name, [field.get_internal_type() not in _PLAIN for field in fields]
    columns, marks = ", ".join(quote(field.column) for field in fields), ", ".join(["%s"] * len(fields))
    values = [
        [
            field.get_db_prep_save(value, database) if is_special and value is not None else value
            for field, is_special, value in zip(fields, special, row, strict=True)
        ]
        for row in rows
    ]
    with database.cursor() as cursor:
        cursor.executemany(
            f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES ({marks}) {on_conflict}", values
        )
