"""Generates the JSON Schema of a signed document, which the site serves to other people's verifiers."""

from functools import cache
from typing import Annotated, Any

from pydantic import Field
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from fullbench.util.values import Value
from publishing.signing.signatures import Signature
from publishing.snapshot.formats import ContributionSnapshot, Snapshot
from publishing.snapshot.log_entries import Entry
from publishing.snapshot.suite_formats import MemberSnapshot, SuiteSnapshot

SCHEMA_PATH = ".well-known/fullbench-schema-1.json"


class SignedDocument(Value):
    """A Fullbench document of format 1. The signature is of the snapshot's bytes in RFC 8785 form."""

    signature: Signature
    snapshot: Annotated[
        Snapshot | ContributionSnapshot | SuiteSnapshot | MemberSnapshot | Entry, Field(discriminator="kind")
    ]


class _OpenSchemaGenerator(GenerateJsonSchema):
    """A schema generator that allows unknown fields, since later releases may add some."""

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        json_schema = super().model_schema(schema)
        json_schema.pop("additionalProperties", None)
        return json_schema

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


@cache
def signed_document_schema() -> dict[str, Any]:
    schema = SignedDocument.model_json_schema(schema_generator=_OpenSchemaGenerator)
    return {"$schema": _OpenSchemaGenerator.schema_dialect, **schema}
