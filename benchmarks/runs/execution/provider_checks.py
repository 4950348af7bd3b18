"""Tries a provider with the local workspace's key, for `fullbench doctor --provider`."""

from collections.abc import Iterator

from benchmarks import credentials
from benchmarks.runs.models import CatalogueEntry
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.hooks import Finding
from fullbench.host import remote_hosts
from fullbench.util.yaml_files import did_you_mean
from fullbench.workspaces.local import local_member
from sandboxes.diagnostics import provider_trial
from sandboxes.gateway.session import Route
from sandboxes.providers.copilot import copilot_api
from sandboxes.providers.pricing import Prices
from sandboxes.providers.protocol import Provider
from sandboxes.providers.table import COMPATIBLE, PROVIDERS, base_url, get_provider


def check_provider(typed: str, model: str) -> Iterator[Finding]:
    """Yields what one request to a provider shows. `typed` is its name, or the URL of a chat completions endpoint."""
    workspace = local_member().workspace
    provider = _find_provider(typed, model)
    entries = CatalogueEntry.objects.filter(provider=provider.name)
    entry = (
        entries.filter(model=model) if model else entries.on_offer().exclude(output_price=None).order_by("output_price")
    ).first()
    if not entry and not model:
        raise Refusal(Code.USAGE, f"The catalogue has no model of {provider.title} to try.", "Name one with --model.")
    is_stored = credentials.is_stored(workspace, provider)
    route = Route(
        provider,
        base_url(provider),
        credentials.get_key(workspace, provider, is_stored),
        entry.model if entry else model,
        entry.prices() if entry else Prices(),
        upstream=entry.upstream if entry else "",
        key_headers=credentials.get_headers(workspace, provider, is_stored),
    )
    return provider_trial.try_route(route)


def _find_provider(typed: str, model: str) -> Provider:
    name = typed.strip().lower()
    if "://" in name:
        return get_provider(COMPATIBLE, remote_hosts.parse_base_url(typed), wire="chat")
    if name not in PROVIDERS:
        raise Refusal(
            Code.UNKNOWN_PROVIDER, "That is not a provider, nor an endpoint's URL.", did_you_mean(name, PROVIDERS)
        )
    provider = get_provider(name, wire=copilot_api(model) if name == "copilot" else "")
    if not base_url(provider):
        raise Refusal(
            Code.USAGE, f"{provider.title} has no one address.", f"Set FULLBENCH_{name.upper()}_URL to yours."
        )
    return provider
