"""Fills a new site's catalogue with the models that are listed in shipped_models.toml."""

import tomllib
from decimal import Decimal
from importlib import resources
from typing import Any

from django.db import connection

from benchmarks.runs.catalogue import CatalogueEntry


def fill_empty_catalogue(**signal_arguments: object) -> None:
    """Adds the shipped models after migrating, unless the catalogue has entries already."""
    has_table = CatalogueEntry._meta.db_table in connection.introspection.table_names()
    if not has_table or CatalogueEntry.objects.exists():
        return
    CatalogueEntry.objects.bulk_create(CatalogueEntry(**entry) for entry in read_entries())


def read_entries() -> list[dict[str, Any]]:
    """Returns the fields of each shipped model's entry."""
    text = resources.files("benchmarks.runs.setups").joinpath("shipped_models.toml").read_text()
    return list(tomllib.loads(text, parse_float=Decimal)["entries"])
