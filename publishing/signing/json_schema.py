"""The JSON Schema of a signed document."""

from functools import cache
from typing import Annotated, Any

from pydantic import Field
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from fullbench.util.values import Value
from publishing.signing.signatures import Signature
from publishing.snapshot.formats import ContributionSnapshot, Snapshot
from publishing.snapshot.log_entries import Entry

SCHEMA_PATH = ".well-known/fullbench-schema-1.json"


class SignedDocument(Value):
    """A Fullbench document of format 1. The signature is of the snapshot's bytes in RFC 8785 form."""

    signature: Signature
    snapshot: Annotated[Snapshot | ContributionSnapshot | Entry, Field(discriminator="kind")]


class _Open(GenerateJsonSchema):
    """Later releases may add fields, so a copy of the schema must not refuse them."""

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        found = super().model_schema(schema)
        found.pop("additionalProperties", None)
        return found

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@cache
def signed_document_schema() -> dict[str, Any]:
    return {"$schema": _Open.schema_dialect, **SignedDocument.model_json_schema(schema_generator=_Open)}
