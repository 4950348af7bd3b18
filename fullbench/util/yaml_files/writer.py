"""Writes YAML for a person to read and edit."""

from collections.abc import Mapping
from typing import Any

import yaml


class _BlockStyleDumper(yaml.SafeDumper):
    """A YAML writer that shows text of several lines, such as a Dockerfile, as a literal block."""

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def dump_yaml(values: Mapping[str, Any]) -> str:
    """Returns plain data as YAML, with its keys in the given order and no line wrapped."""
    return yaml.dump(dict(values), Dumper=_BlockStyleDumper, sort_keys=False, allow_unicode=True, width=1000)
