"""GitHub Copilot's models, as chat completions or as responses. Only a private benchmark may use them."""

import re
from collections.abc import Mapping

from fullbench.provider_rows import PROVIDER_ROWS
from sandboxes.providers.chat import ChatCompletions
from sandboxes.providers.openai import OpenAI
from sandboxes.providers.protocol import Provider

# These are GPT from 5.5 on, the small models of 5.4, the Codex models and Microsoft's own.
_RESPONSES_ONLY_MODELS = re.compile(r"gpt-(5\.([5-9]|\d\d|4-mini|4-nano)|[6-9]|[12]\d|[\d.]+-codex)|mai-code")


class _CopilotMixin:
    name = "copilot"
    title = PROVIDER_ROWS[name].title
    origin = "https://api.githubcopilot.com"
    key_variable = "COPILOT_GITHUB_TOKEN"
    extra_headers: Mapping[str, str] = {"copilot-integration-id": "copilot-developer-cli"}

    def upstream_path(self, route: str) -> str:
        return route.removeprefix("/v1")


class Copilot(_CopilotMixin, ChatCompletions):
    """The provider for the models that GitHub Copilot serves as chat completions."""


class CopilotResponses(_CopilotMixin, OpenAI):
    """The provider for the models that GitHub Copilot serves through the Responses API."""


def apis(place: str) -> list[Provider]:
    return [Copilot(), CopilotResponses()]


def copilot_api(model: str) -> str:
    """Returns which of Copilot's APIs to use for a model: `responses` if only that API serves it, or else `chat`."""
    return "responses" if _RESPONSES_ONLY_MODELS.match(model.lower()) else "chat"
