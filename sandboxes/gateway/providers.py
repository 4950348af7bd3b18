from django.conf import settings

from sandboxes.gateway import endpoints
from sandboxes.gateway.anthropic import Anthropic
from sandboxes.gateway.bedrock import Bedrock
from sandboxes.gateway.openai import OpenAI
from sandboxes.gateway.openrouter import OpenRouter
from sandboxes.gateway.protocol import Provider

PUBLIC_PROVIDERS: dict[str, Provider] = {"openai": OpenAI(), "anthropic": Anthropic(), "openrouter": OpenRouter()}
PROVIDERS: dict[str, Provider] = {
    **PUBLIC_PROVIDERS,
    "copilot": endpoints.Copilot(),
    "bedrock": Bedrock(),
    "azure": endpoints.Azure(),
}
# In the place of a provider's name, for an endpoint of anyone's.
COMPATIBLE = "compatible"


def provider_at(name: str, endpoint: str = "", region: str = "", wire: str = "") -> Provider:
    if name == COMPATIBLE:
        return endpoints.compatible(wire, endpoint)
    if name == "copilot" and wire == "responses":
        return endpoints.CopilotResponses()
    return Bedrock(region) if region else endpoints.Azure(endpoint) if endpoint else PROVIDERS[name]


def origin_of(provider: Provider) -> str:
    """Where it is reached. Only the operator can change that."""
    given: str = settings.PROVIDER_URLS.get(provider.name, "")
    return given.rstrip("/").removesuffix("/v1") or provider.origin
