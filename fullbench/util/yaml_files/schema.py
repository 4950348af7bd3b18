"""The pydantic types and validators from which the model of a YAML file is built."""

import difflib
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, GetJsonSchemaHandler, model_validator
from pydantic_core import CoreSchema, PydanticCustomError

from fullbench.errors import Refusal
from fullbench.util.text import one_line
from fullbench.util.values import Value
from fullbench.util.yaml_files.loader import NO_VALUE, NULL_ITEM

Item = TypeVar("Item")


def invalid_value(message: str, *key: str | int) -> PydanticCustomError:
    """Returns the error that a pydantic validator raises for a wrong value in a YAML file.

    A validator of a whole mapping passes, as `key`, the path within the mapping to the wrong value.
    """
    return PydanticCustomError("invalid_value", "{message}", {"message": message, "key": key})


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Returns a sentence that suggests the word in `known` closest to `word`, or lists `known` if no word is close."""
    known = list(known)
    closest = difflib.get_close_matches(word.lower(), known, 1)
    return f"Did you mean `{closest[0]}`?" if closest else f"Choose from: {', '.join(known)}."


def list_hint(typed: str) -> str:
    """Returns advice to write a YAML list in brackets if `typed` is several comma-separated values, or else ""."""
    parts = [part.strip() for part in typed.split(",") if part.strip()]
    return f"For several values, write `[{one_line(', '.join(parts))[:200]}]`." if len(parts) > 1 else ""


class Section(Value):
    """The base class of the pydantic models that validate a YAML mapping with a fixed set of keys.

    An unknown key is rejected with a suggestion, and a key with no value takes its default.
    """

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        """Rejects an unknown key in a YAML mapping, and drops keys that have no value, so that their defaults apply."""
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in cls.model_fields:
                raise invalid_value(f"There is no such key. {did_you_mean(key, cls.model_fields)}", key)
        return {key: value for key, value in data.items() if value is not NO_VALUE}


class _OneOrManySchema:
    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        list_schema = handler(schema)
        return {"anyOf": [list_schema["items"], list_schema]}


class _ScalarSchema:
    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"type": ["string", "number", "boolean"]}


def _as_list(value: Any) -> list[Any]:
    items = value if isinstance(value, list | tuple) else [value]
    if any(item is NULL_ITEM for item in items):
        raise invalid_value("A list cannot hold null. To run the default too, give it a block of its own.")
    return [item for item in items if item is not NO_VALUE]


# A list, for which a single value can be written instead. Blank items are skipped.
OneOrMany = Annotated[tuple[Item, ...], BeforeValidator(_as_list), _OneOrManySchema()]
# Text whose JSON schema also allows numbers and booleans, since an editor's YAML reader takes `3.10` for a number.
Scalar = Annotated[str, _ScalarSchema()]


def parsed_with(parse: Callable[[str], Any]) -> AfterValidator:
    """Returns a validator that parses a value with a function that raises `Refusal`, such as `parse_dollars`."""

    def validate(text: str) -> Any:
        try:
            return parse(text)
        except Refusal as refusal:
            raise invalid_value(str(refusal)) from refusal

    return AfterValidator(validate)


def matching(pattern: str, expected: str, normalize: Callable[[str], str] = str) -> AfterValidator:
    """Returns a validator that strips and normalises a string, and rejects it unless it matches `pattern`.

    `expected` says in words what a valid value is, for the error's message.
    """

    def validate(typed: str) -> str:
        text = normalize(typed.strip())
        if not re.fullmatch(pattern, text, re.ASCII):
            raise invalid_value(f"{typed[:60]!r} is not {expected}. {list_hint(typed)}".strip())
        return text

    return AfterValidator(validate)


def one_of(known: Iterable[str], other_names: Mapping[str, str] | None = None) -> tuple[Any, ...]:
    """Returns the pydantic annotations for a field whose value must be a name in `known` or an alias in `other_names`.

    Case is ignored, and spaces, underscores and dashes count as the same.
    """
    names = {re.sub("[ _]", "-", name): name for name in known}

    def validate(text: str) -> str:
        word = re.sub("[ _]", "-", text.strip().lower())
        name = names.get(word) or (other_names or {}).get(word)
        if not name:
            raise invalid_value(f"{text[:60]!r} is not known. {list_hint(text) or did_you_mean(word, names.values())}")
        return name

    return AfterValidator(validate), Field(json_schema_extra={"enum": list(names.values())})


def optional_field(default: Any, description: str, **limits: Any) -> Any:
    """Returns a pydantic field that is left out of the serialised form when it is empty."""
    return Field(default=default, description=description, exclude_if=operator.not_, **limits)
