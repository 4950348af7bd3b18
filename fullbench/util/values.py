"""Immutable values, and the one way in which they are turned into bytes and digests."""

import hashlib
from typing import Any

import rfc8785
from pydantic import BaseModel, ConfigDict


class Value(BaseModel):
    """The base class for immutable pydantic models of data that is passed between modules or serialised.

    Unknown fields are rejected.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    def as_json(self) -> dict[str, Any]:
        """Returns the value as a dict that holds only JSON's own types."""
        return self.model_dump(mode="json")


def canonical_json(data: Any) -> bytes:
    """Serialises a `Value` or plain data as RFC 8785 JSON: UTF-8, with sorted keys and no white space."""
    return rfc8785.dumps(data.as_json() if isinstance(data, Value) else data)


def digest_of(data: Any) -> str:
    """Returns the SHA-256 of the data's canonical JSON, in hex."""
    return hashlib.sha256(canonical_json(data)).hexdigest()
