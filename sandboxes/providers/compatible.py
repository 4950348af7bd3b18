"""Any endpoint that speaks a known format, at a URL that the user gives. Only a private benchmark may use one."""

from urllib.parse import urlsplit

from fullbench.host import remote_hosts
from sandboxes.providers.anthropic import Anthropic
from sandboxes.providers.chat import ChatCompletions
from sandboxes.providers.google import Google
from sandboxes.providers.openai import OpenAI
from sandboxes.providers.protocol import Provider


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


class _GeminiEndpoint(_EndpointMixin, Google):
    def upstream_path(self, route: str) -> str:
        path = Google.upstream_path(self, route)
        return path[path.index("/models/") :] if self.origin.endswith(("/v1", "/v1beta")) else path

    def auth_headers(self, key: str) -> dict[str, str]:
        return Google.auth_headers(self, key) if key else {}


def endpoint_provider(wire: str, endpoint: str) -> Provider:
    """Returns a provider for the endpoint at a URL, which speaks `chat`, `responses`, `messages` or `gemini`."""
    classes: dict[str, type[_ChatEndpoint | _ResponsesEndpoint | _MessagesEndpoint | _GeminiEndpoint]] = {
        "chat": _ChatEndpoint,
        "responses": _ResponsesEndpoint,
        "messages": _MessagesEndpoint,
        "gemini": _GeminiEndpoint,
    }
    return classes[wire](endpoint)
