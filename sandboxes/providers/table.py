"""The table of providers, by the names that people type."""

from django.conf import settings

from sandboxes.providers import compatible
from sandboxes.providers.anthropic import Anthropic
from sandboxes.providers.bedrock import Bedrock
from sandboxes.providers.openai import OpenAI
from sandboxes.providers.openrouter import OpenRouter
from sandboxes.providers.protocol import Provider, WireFormat

# Published runs may use only these.
PUBLIC_PROVIDERS: dict[str, Provider] = {"openai": OpenAI(), "anthropic": Anthropic(), "openrouter": OpenRouter()}
PROVIDERS: dict[str, Provider] = {
    **PUBLIC_PROVIDERS,
    "copilot": compatible.Copilot(),
    "bedrock": Bedrock(),
    "azure": compatible.Azure(),
}
# Stands in for a provider's name, for an endpoint at any URL.
COMPATIBLE = "compatible"


def get_provider(name: str, endpoint: str = "", region: str = "", wire: str = "") -> Provider:
    """Returns the named provider, set up for an endpoint, a Bedrock region or a wire format if one is given."""
    if name == COMPATIBLE:
        return compatible.endpoint_provider(wire, endpoint)
    if name == "copilot" and wire == WireFormat.RESPONSES:
        return compatible.CopilotResponses()
    if region:
        return Bedrock(region)
    if endpoint:
        return compatible.Azure(endpoint)
    return PROVIDERS[name]


def base_url(provider: Provider) -> str:
    """Returns a provider's base URL: the operator's override in `settings.PROVIDER_URLS`, or else its usual origin."""
    override: str = settings.PROVIDER_URLS.get(provider.name, "")
    return override.rstrip("/").removesuffix("/v1") or provider.origin
