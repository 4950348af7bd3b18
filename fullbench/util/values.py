"""Immutable values, and the one way that they are turned into bytes and digests."""

import hashlib
from typing import Any

import rfc8785
from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def canonical_json(data: Any) -> bytes:
    """RFC 8785 form: UTF-8, sorted keys, no white space."""
    return rfc8785.dumps(data.as_json() if isinstance(data, Value) else data)


def digest_of(data: Any) -> str:
    return hashlib.sha256(canonical_json(data)).hexdigest()
