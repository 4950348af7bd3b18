"""Finds the provider object for a name that a person types, and for the formats that a client speaks."""

from collections.abc import Sequence
from importlib import import_module

from django.conf import settings

from fullbench.provider_rows import PROVIDER_ROWS, PUBLIC_ROWS
from sandboxes.providers import compatible
from sandboxes.providers.protocol import Provider

# Stands in for a provider's name, for an endpoint at any URL.
COMPATIBLE = "compatible"


def list_apis(name: str, place: str = "") -> Sequence[Provider]:
    """Returns a provider object for each format that the named provider speaks, its usual one first.

    `place` is the endpoint or the region, for a provider that has several.
    """
    apis: Sequence[Provider] = import_module(f"sandboxes.providers.{name}").apis(place)
    return apis


PROVIDERS: dict[str, Provider] = {name: list_apis(name)[0] for name in PROVIDER_ROWS}
# Published runs may use only these.
PUBLIC_PROVIDERS: dict[str, Provider] = {name: PROVIDERS[name] for name in PUBLIC_ROWS}


def get_provider(
    name: str, endpoint: str = "", region: str = "", wire: str = "", wires: Sequence[str] = ()
) -> Provider:
    """Returns the named provider, set up for an endpoint or a Bedrock region if one is given.

    Its format is `wire`, or else the first of its own that is among a client's `wires`, or else its usual one.
    """
    if name == COMPATIBLE:
        return compatible.endpoint_provider(wire, endpoint)
    apis = list_apis(name, endpoint or region)
    wanted = [wire] if wire else wires
    return next((api for api in apis if api.wire in wanted), apis[0])


def base_url(provider: Provider) -> str:
    """Returns a provider's base URL: the operator's override in `settings.PROVIDER_URLS`, or else its usual origin."""
    override: str = settings.PROVIDER_URLS.get(provider.name, "")
    return override.rstrip("/").removesuffix("/v1").removesuffix("/v1beta") or provider.origin
