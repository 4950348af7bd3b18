"""Azure OpenAI's v1 API, where a deployment's name stands for the model. Only a private benchmark may use it."""

from fullbench.provider_rows import PROVIDER_ROWS
from sandboxes.providers.chat import ChatCompletions
from sandboxes.providers.openai import OpenAI
from sandboxes.providers.protocol import Provider


class _AzureMixin:
    name = "azure"
    title = PROVIDER_ROWS[name].title
    key_variable = "AZURE_OPENAI_API_KEY"

    def __init__(self, endpoint: str) -> None:
        self.origin = endpoint

    def upstream_path(self, route: str) -> str:
        return f"/openai{route}"

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"api-key": key}


class Azure(_AzureMixin, OpenAI):
    """The provider for the Responses API of one Azure OpenAI resource."""


class AzureChat(_AzureMixin, ChatCompletions):
    """The provider for the chat completions of one Azure OpenAI resource."""


def apis(endpoint: str) -> list[Provider]:
    return [Azure(endpoint), AzureChat(endpoint)]
