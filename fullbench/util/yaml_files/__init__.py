"""Reads the YAML files that people write, and names the line and the key of every error.

Start at `document.Document`, which parses a file with `loader` and validates it against a model that is built from
the types in `schema`. `writer` writes YAML back.
"""

from fullbench.util.yaml_files.document import MAX_CHARACTERS, Document, KeyPath
from fullbench.util.yaml_files.loader import NUMBER_ADVICE
from fullbench.util.yaml_files.schema import (
    OneOrMany,
    Scalar,
    Section,
    did_you_mean,
    invalid_value,
    list_hint,
    matching,
    one_of,
    optional_field,
    parsed_with,
)
from fullbench.util.yaml_files.writer import dump_yaml

__all__ = [
    "MAX_CHARACTERS",
    "NUMBER_ADVICE",
    "Document",
    "KeyPath",
    "OneOrMany",
    "Scalar",
    "Section",
    "did_you_mean",
    "dump_yaml",
    "invalid_value",
    "list_hint",
    "matching",
    "one_of",
    "optional_field",
    "parsed_with",
]
