"""Other services that speak one of the three providers' formats. Only a private benchmark may use them."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from fullbench.host import remote_hosts
from sandboxes.providers.anthropic import Anthropic
from sandboxes.providers.openai import OpenAI
from sandboxes.providers.openrouter import OpenRouter
from sandboxes.providers.protocol import Json, Provider, Reply, WireFormat

# These are GPT from 5.5 on, the small models of 5.4, the Codex models and Microsoft's own.
_ONLY_AS_RESPONSES = re.compile(r"gpt-(5\.([5-9]|\d\d|4-mini|4-nano)|[6-9]|[12]\d|[\d.]+-codex)|mai-code")


class Chat(OpenRouter):
    """Chat completions, as OpenAI defines them."""

    wire: WireFormat = "chat"
    own_headers: Mapping[str, str] = {}

    def restrict(self, request: Json, upstream: str) -> list[str]:
        removed = super().restrict(request, "")
        if request.get("stream"):
            # Or the reply would not say what it used.
            request["stream_options"] = {"include_usage": True}
        return removed

    def read(self, event: Json, reply: Reply) -> None:
        super().read(event, reply)
        # Only OpenRouter's `cost` is known to be in dollars.
        reply.microdollars = None


class _AtCopilot:
    name = "copilot"
    title = "GitHub Copilot"
    origin = "https://api.githubcopilot.com"
    key_variable = "COPILOT_GITHUB_TOKEN"
    own_headers: Mapping[str, str] = {"copilot-integration-id": "copilot-developer-cli"}

    def target(self, route: str) -> str:
        return route.removeprefix("/v1")


class Copilot(_AtCopilot, Chat):
    pass


class CopilotResponses(_AtCopilot, OpenAI):
    pass


def copilot_api(model: str) -> str:
    """Returns the API to ask Copilot by: `responses` for a model that it serves in no other way, or else `chat`."""
    return "responses" if _ONLY_AS_RESPONSES.match(model.lower()) else "chat"


class Azure(OpenAI):
    """Its v1 API, where a deployment's name stands for the model."""

    name = "azure"
    title = "Azure OpenAI"
    key_variable = "AZURE_OPENAI_API_KEY"

    def __init__(self, endpoint: str = "") -> None:
        self.origin = endpoint

    def target(self, route: str) -> str:
        return f"/openai{route}"

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"api-key": key}


class _AtAnAddress:
    """Its key is its host's, so a file that names another address cannot send that key there."""

    def __init__(self, endpoint: str) -> None:
        self.origin = endpoint
        self.name = self.title = urlsplit(endpoint).hostname or ""
        self.key_variable = remote_hosts.key_variable(self.name)

    def target(self, route: str) -> str:
        return route.removeprefix("/v1")

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}


class _Chat(_AtAnAddress, Chat):
    pass


class _Responses(_AtAnAddress, OpenAI):
    pass


class _Messages(_AtAnAddress, Anthropic):
    def target(self, route: str) -> str:
        """By Anthropic's convention a base address leaves the version out."""
        return route.removeprefix("/v1") if self.origin.endswith("/v1") else route

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key, **super().auth_headers(key)} if key else {}


def compatible(wire: str, endpoint: str) -> Provider:
    kinds: dict[str, type[_Chat | _Responses | _Messages]]
    kinds = {"chat": _Chat, "responses": _Responses, "messages": _Messages}
    return kinds[wire](endpoint)
