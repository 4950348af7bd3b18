"""Claude on Amazon Bedrock: Anthropic's messages, with the model in the path and AWS's framing around the stream."""

from collections.abc import Collection

from fullbench.provider_rows import PROVIDER_ROWS
from sandboxes.providers.anthropic import Anthropic
from sandboxes.providers.protocol import Json, Provider, WireFormat

_BEDROCK_FIELDS = ("anthropic_version", "anthropic_beta")


class Bedrock(Anthropic):
    """The provider for Claude in one region of Amazon Bedrock."""

    name = "bedrock"
    title = PROVIDER_ROWS[name].title
    key_variable = "AWS_BEARER_TOKEN_BEDROCK"
    wire = WireFormat.BEDROCK
    routes: Collection[str] = ("/model/MODEL/invoke-with-response-stream", "/model/MODEL/invoke")
    free_routes: Collection[str] = ()
    forwarded_headers: Collection[str] = ("user-agent", "accept")

    def __init__(self, region: str) -> None:
        self.origin = f"https://bedrock-runtime.{region}.amazonaws.com"

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def filter_request(self, request: Json, upstream: str) -> list[str]:
        bedrock_fields = {name: request.pop(name) for name in _BEDROCK_FIELDS if name in request}
        removed = super().filter_request(request, upstream)
        request.update(bedrock_fields)
        return removed


def apis(region: str) -> list[Provider]:
    return [Bedrock(region or "us-east-1")]
