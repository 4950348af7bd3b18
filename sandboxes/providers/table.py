from django.conf import settings

from sandboxes.providers import compatible
from sandboxes.providers.anthropic import Anthropic
from sandboxes.providers.bedrock import Bedrock
from sandboxes.providers.openai import OpenAI
from sandboxes.providers.openrouter import OpenRouter
from sandboxes.providers.protocol import Provider

PUBLIC_PROVIDERS: dict[str, Provider] = {"openai": OpenAI(), "anthropic": Anthropic(), "openrouter": OpenRouter()}
PROVIDERS: dict[str, Provider] = {
    **PUBLIC_PROVIDERS,
    "copilot": compatible.Copilot(),
    "bedrock": Bedrock(),
    "azure": compatible.Azure(),
}
# In the place of a provider's name, for an endpoint of anyone's.
COMPATIBLE = "compatible"


def get_provider(name: str, endpoint: str = "", region: str = "", wire: str = "") -> Provider:
    if name == COMPATIBLE:
        return compatible.compatible(wire, endpoint)
    if name == "copilot" and wire == "responses":
        return compatible.CopilotResponses()
    return Bedrock(region) if region else compatible.Azure(endpoint) if endpoint else PROVIDERS[name]


def base_url(provider: Provider) -> str:
    """Where it is reached. Only the operator can change that."""
    given: str = settings.PROVIDER_URLS.get(provider.name, "")
    return given.rstrip("/").removesuffix("/v1") or provider.origin
