from django.conf import settings

from sandboxes.gateway.anthropic import Anthropic
from sandboxes.gateway.openai import OpenAI
from sandboxes.gateway.openrouter import OpenRouter
from sandboxes.gateway.protocol import Provider

PROVIDERS: dict[str, Provider] = {"openai": OpenAI(), "anthropic": Anthropic(), "openrouter": OpenRouter()}


def origin_of(provider: Provider) -> str:
    """Where it is reached. Only the operator can change that."""
    given: str = settings.PROVIDER_URLS[provider.name]
    return given.rstrip("/").removesuffix("/v1") or provider.origin
