"""Writes TOML, which Python's standard library can only read."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any


def write_toml(tables: Mapping[str, Any]) -> str:
    """Returns TOML text that parses to `tables`, with one line for each top-level key. A date becomes a string."""
    return "".join(f"{_value(key)} = {_value(value)}\n" for key, value in tables.items())


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_value(key)} = {_value(member)}" for key, member in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_value, value)) + "]"
    if isinstance(value, (bool, int, float)):
        return str(value).lower()
    return json.dumps(str(value), ensure_ascii=False).replace("\x7f", "\\u007f")
