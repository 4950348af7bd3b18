"""Parses signed documents and keys documents strictly, since they come from sites that nobody has vouched for."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from pydantic import ValidationError

from fullbench.util.values import Value, canonical_json
from publishing.signing.signatures import Key, Signature

MAX_BYTES = 128 * 2**20

V = TypeVar("V", bound=Value)


class CheckFailed(Exception):
    """A verification check has failed. The message names the first thing that is wrong."""


@dataclass(frozen=True)
class SignedJson:
    """A document that has the shape of a signed one. Its signature has not been checked yet."""

    signature: Signature
    raw: dict[str, Any]
    # The canonical JSON of `raw`, which is what was signed.
    content: bytes

    @classmethod
    def parse(cls, document: object) -> "SignedJson":
        if not isinstance(document, dict) or set(document) != {"signature", "snapshot"}:
            raise CheckFailed("It is not a signed document, which has a signature and a snapshot and nothing else.")
        raw = document["snapshot"]
        if not isinstance(raw, dict):
            raise CheckFailed("Its snapshot is not a JSON object.")
        try:
            return cls(Signature.model_validate(document["signature"]), raw, canonical_json(raw))
        except ValidationError as error:
            raise CheckFailed(f"Its signature is malformed: {_first_error(error)}.") from error
        except (ValueError, RecursionError) as error:
            raise CheckFailed(f"It has no canonical form: {error}.") from error

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def read_as(self, model: type[V], complaint: str) -> V:
        return parse_strictly(model, self.content, complaint)


def loads(content: bytes) -> Any:
    """Parses JSON, and raises `CheckFailed` if it is malformed or has a float or a duplicate key."""
    try:
        return json.loads(
            content, object_pairs_hook=_reject_duplicate_keys, parse_float=_reject_float, parse_constant=_reject_float
        )
    except (ValueError, RecursionError) as error:
        raise CheckFailed(f"It is cut short, damaged or not JSON: {error}.") from error


def parse_strictly(model: type[V], content: bytes, complaint: str) -> V:
    """Parses JSON as the given pydantic model, with no type coercion, and returns the instance.

    On failure, it raises `CheckFailed` with a message that starts with `complaint`. Unknown fields are ignored, since
    later releases may add some.
    """
    try:
        return model.model_validate_json(content, strict=True, extra="ignore")
    except ValidationError as error:
        raise CheckFailed(f"{complaint}: {_first_error(error)}.") from error


def parse_keys(document: bytes) -> dict[str, Key]:
    """Parses a site's JSON list of public keys into a dictionary by key id, which is empty if the JSON is bad."""
    try:
        entries = json.loads(document)["keys"]
        keys = [Key(**{name: entry[name] for name in Key.model_fields if name in entry}) for entry in entries]
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}
    return {key.key_id: key for key in reversed(keys)}


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        raise CheckFailed("An object in it has the same name twice, so two readers could see different things.")
    return members


def _reject_float(text: str) -> NoReturn:
    raise CheckFailed(f"It holds the number {text[:30]}, and a snapshot has only whole numbers.")


def _first_error(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg'].lower()}"
