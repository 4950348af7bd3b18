"""Reading a signed document of any kind, which may be anything at all."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, NoReturn, TypeVar

from pydantic import ValidationError

from fullbench.util.values import Value, canonical_json
from publishing.signing.signatures import Key, Signature

MOST_BYTES = 128 * 2**20

V = TypeVar("V", bound=Value)


class CheckFailed(Exception):
    """A check does not hold. Its message names the first thing that differs."""


@dataclass(frozen=True)
class SignedJson:
    signature: Signature
    raw: dict[str, Any]
    # What the signature is of.
    content: bytes

    @classmethod
    def of(cls, document: object) -> "SignedJson":
        if not isinstance(document, dict) or set(document) != {"signature", "snapshot"}:
            raise CheckFailed("It is not a signed document, which has a signature and a snapshot and nothing else.")
        if not isinstance(raw := document["snapshot"], dict):
            raise CheckFailed("Its snapshot is not a JSON object.")
        try:
            return cls(Signature.model_validate(document["signature"]), raw, canonical_json(raw))
        except ValidationError as error:
            raise CheckFailed(f"Its signature is malformed: {_first(error)}.") from error
        except (ValueError, RecursionError) as error:
            raise CheckFailed(f"It has no canonical form: {error}.") from error

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def read_as(self, model: type[V], what: str) -> V:
        return strictly(model, self.content, what)


def loads(content: bytes) -> Any:
    try:
        return json.loads(content, object_pairs_hook=_once_each, parse_float=_no_float, parse_constant=_no_float)
    except (ValueError, RecursionError) as error:
        raise CheckFailed(f"It is cut short, damaged or not JSON: {error}.") from error


def strictly(model: type[V], content: bytes, what: str) -> V:
    """Reads JSON as that model, with no coercion. Unknown fields are passed over, since later releases may add some."""
    try:
        return model.model_validate_json(content, strict=True, extra="ignore")
    except ValidationError as error:
        raise CheckFailed(f"{what}: {_first(error)}.") from error


def keys_in(document: bytes) -> dict[str, Key]:
    """Empty if it is no keys document."""
    try:
        entries = json.loads(document)["keys"]
        keys = [Key(**{name: each[name] for name in Key.model_fields if name in each}) for each in entries]
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}
    return {key.key_id: key for key in reversed(keys)}


def _once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise CheckFailed("An object in it has the same name twice, so two readers could see different things.")
    return found


def _no_float(text: str) -> NoReturn:
    raise CheckFailed(f"It holds the number {text[:30]}, and a snapshot has only whole numbers.")


def _first(error: ValidationError) -> str:
    first = error.errors()[0]
    return f"{'.'.join(map(str, first['loc']))[:200]}: {first['msg'].lower()}"
