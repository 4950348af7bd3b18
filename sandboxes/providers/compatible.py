"""Providers that speak another provider's format: Copilot, Azure and any compatible endpoint.

Only a private benchmark may use them.
"""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from fullbench.host import remote_hosts
from sandboxes.providers.anthropic import Anthropic
from sandboxes.providers.openai import OpenAI
from sandboxes.providers.openrouter import OpenRouter
from sandboxes.providers.protocol import Json, Provider, Reply, WireFormat

# These are GPT from 5.5 on, the small models of 5.4, the Codex models and Microsoft's own.
_RESPONSES_ONLY_MODELS = re.compile(r"gpt-(5\.([5-9]|\d\d|4-mini|4-nano)|[6-9]|[12]\d|[\d.]+-codex)|mai-code")


class ChatCompletions(OpenRouter):
    """The base of providers that speak chat completions as OpenAI defines them, without OpenRouter's additions."""

    wire = WireFormat.CHAT
    extra_headers: Mapping[str, str] = {}

    def filter_request(self, request: Json, upstream: str) -> list[str]:
        removed = super().filter_request(request, "")
        if request.get("stream"):
            # Otherwise the reply would not say what it used.
            request["stream_options"] = {"include_usage": True}
        return removed

    def read_event(self, event: Json, reply: Reply) -> None:
        super().read_event(event, reply)
        # Only OpenRouter's `cost` is known to be in dollars.
        reply.microdollars = None


class _CopilotMixin:
    name = "copilot"
    title = "GitHub Copilot"
    origin = "https://api.githubcopilot.com"
    key_variable = "COPILOT_GITHUB_TOKEN"
    extra_headers: Mapping[str, str] = {"copilot-integration-id": "copilot-developer-cli"}

    def upstream_path(self, route: str) -> str:
        return route.removeprefix("/v1")


class Copilot(_CopilotMixin, ChatCompletions):
    """The provider for the models that GitHub Copilot serves as chat completions."""


class CopilotResponses(_CopilotMixin, OpenAI):
    """The provider for the models that GitHub Copilot serves through the Responses API."""


def copilot_api(model: str) -> str:
    """Returns which of Copilot's APIs to use for a model: `responses` if only that API serves it, or else `chat`."""
    return "responses" if _RESPONSES_ONLY_MODELS.match(model.lower()) else "chat"


class Azure(OpenAI):
    """The provider for Azure OpenAI's v1 API, where a deployment's name stands for the model."""

    name = "azure"
    title = "Azure OpenAI"
    key_variable = "AZURE_OPENAI_API_KEY"

    def __init__(self, endpoint: str = "") -> None:
        self.origin = endpoint

    def upstream_path(self, route: str) -> str:
        return f"/openai{route}"

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"api-key": key}


class _EndpointMixin:
    """The behaviour shared by providers whose base URL is given by the user.

    The API key is looked up by the URL's host, so an evaluation's file that names another host cannot send the key
    there.
    """

    def __init__(self, endpoint: str) -> None:
        self.origin = endpoint
        self.name = self.title = urlsplit(endpoint).hostname or ""
        self.key_variable = remote_hosts.key_variable(self.name)

    def upstream_path(self, route: str) -> str:
        return route.removeprefix("/v1")

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}


class _ChatEndpoint(_EndpointMixin, ChatCompletions):
    pass


class _ResponsesEndpoint(_EndpointMixin, OpenAI):
    pass


class _MessagesEndpoint(_EndpointMixin, Anthropic):
    def upstream_path(self, route: str) -> str:
        """Returns the API path to request, without its leading /v1 if the endpoint's base URL already ends in /v1.

        By Anthropic's convention, a base URL does not include /v1.
        """
        return route.removeprefix("/v1") if self.origin.endswith("/v1") else route

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key, **super().auth_headers(key)} if key else {}


def endpoint_provider(wire: str, endpoint: str) -> Provider:
    """Returns a provider for the endpoint at a URL, which speaks `chat`, `responses` or `messages`."""
    classes: dict[str, type[_ChatEndpoint | _ResponsesEndpoint | _MessagesEndpoint]]
    classes = {"chat": _ChatEndpoint, "responses": _ResponsesEndpoint, "messages": _MessagesEndpoint}
    return classes[wire](endpoint)
