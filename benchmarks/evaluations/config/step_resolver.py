"""Resolves one step of an evaluation into its provider, prices and facts, from the file and the catalogue."""

import difflib
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from benchmarks.evaluations.config.evaluation_file import Step
from benchmarks.runs.catalogue import CatalogueEntry
from benchmarks.runs.setup_facts import StepFacts
from benchmarks.runs.setups import prompts, scripted_models, workspace_clients
from benchmarks.runs.setups.controls import CONTROLS
from benchmarks.runs.setups.resolved import ResolvedStep
from benchmarks.runs.setups.workspace_clients import WorkspaceClients
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import remote_hosts
from fullbench.util.yaml_files import did_you_mean, list_hint
from sandboxes import agents
from sandboxes.clients.manifests.client import ManifestClient
from sandboxes.clients.protocol import EFFORTS, Client
from sandboxes.providers.copilot import copilot_api
from sandboxes.providers.pricing import Prices
from sandboxes.providers.protocol import Provider
from sandboxes.providers.table import COMPATIBLE, PROVIDERS, PUBLIC_PROVIDERS, base_url, get_provider

_AZURE_ORIGIN = re.compile(r"https://[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)")
# For each key of a step that only some providers take: those providers, and whether they require it.
_PROVIDER_SPECIFIC_KEYS = {
    "endpoint": (("azure", COMPATIBLE), True),
    "region": (("bedrock",), True),
    "api": ((COMPATIBLE, "copilot", "openai", "azure"), False),
    "upstream": (("openrouter",), False),
}


class StepError(Exception):
    """A mistake in a step, with the path of the key at fault. The matrix turns it into a refusal naming the line."""

    def __init__(
        self, message: str, *key_path: str, code: Code = Code.BAD_YAML, next_steps: Sequence[NextStep | str] = ()
    ) -> None:
        super().__init__(message)
        self.key_path = key_path
        self.code = code
        self.next_steps = next_steps


class _Location(NamedTuple):
    """The place where a step's model is served."""

    provider: str
    endpoint: str
    region: str
    api: str


def resolve_step(
    step: Step,
    values: Mapping[str, str],
    name: str,
    approved_hosts: Sequence[str],
    catalogue: Sequence[CatalogueEntry],
    clients: WorkspaceClients,
    is_local: bool,
) -> ResolvedStep:
    """Returns the facts, provider and prices of a step in an evaluation's file. Raises StepError if it cannot run.

    A step may list several models, efforts or other settings. `values` holds the single value chosen for each.
    """
    client = _require_client(step, values, clients)
    provider_name = step.provider or _implied_provider(step, client, values["model"], catalogue)
    location = _locate(step, client, provider_name, values["model"], is_local)
    # Copilot's format is in the location, and stays chat where that is empty.
    wires = () if provider_name == "copilot" else client.wires
    provider = get_provider(provider_name, location.endpoint, location.region, location.api or step.api, wires)
    _require_compatible(step, client, provider)

    entries = {
        entry.model: entry
        for entry in catalogue
        if entry.provider == location.provider and entry.endpoint in ("", location.endpoint)
    }
    model = _normalize_model(values["model"], provider, entries)
    entry = entries.get(model.lower())

    effort = values["effort"] or (entry.effort_in(client) if entry else "")
    options = _options(values)
    configured_client = agents.ConfiguredClient(client, effort, values["version"] or client.version, options)
    prompt = prompts.build_template(step.prompt, step.instructions.get(values["instructions"], ""), approved_hosts)
    try:
        configuration_digest = agents.configuration_digest(configured_client, model, provider.wire, prompt)
    except ValueError as error:
        raise StepError("Fullbench sets this itself.", "options", str(error)) from error

    facts = StepFacts.model_validate(
        {
            "name": name,
            "client": client.name,
            "client_version": configured_client.version,
            "model": model,
            "effort": configured_client.effort,
            "configuration_digest": configuration_digest,
            "options": options,
            "prompt": prompt,
            "upstream": step.upstream or (entry.upstream if entry else ""),
            **location._asdict(),
            **workspace_clients.client_facts(client, provider),
            **_access_facts(model, provider, entry),
        }
    )
    prices = _find_prices(step, model, entry)
    if prices is None:
        return ResolvedStep(facts, provider, Prices(), caution=_unlisted_caution(model, provider, entries))
    return ResolvedStep(facts, provider, prices, entry, _cache_price_caution(model, prices, provider))


def _require_client(step: Step, values: Mapping[str, str], clients: WorkspaceClients) -> Client:
    """Returns the client that a step's `tool` key names.

    Raises StepError if the client is unknown, the model is missing, or the client does not support the effort.
    """
    try:
        client = clients.find(step.tool, values["version"])
    except Refusal as refusal:
        raise StepError(refusal.message, "version", code=refusal.code, next_steps=refusal.next_steps) from refusal
    if not client and step.tool in ("", *CONTROLS):
        raise StepError(f"This needs one of: {', '.join(clients.names())}.", "tool")
    if not client:
        advice = list_hint(step.tool) or did_you_mean(step.tool, [*clients.names(), *CONTROLS])
        raise StepError(f"{step.tool[:60]!r} is not known. {advice}", "tool")
    if not values["model"]:
        raise StepError("This key is missing.", "model")
    if values["effort"] and values["effort"] not in client.efforts:
        raise StepError(_describe_efforts(client, values["effort"]), "effort")
    return client


def _describe_efforts(client: Client, wanted: str) -> str:
    if not client.efforts:
        return f"{client.title} takes no effort."
    least = min(client.efforts, key=EFFORTS.index)
    if EFFORTS.index(wanted) < EFFORTS.index(least):
        return f"The least that {client.title} takes is {least}."
    return f"{client.title} takes only {', '.join(client.efforts)}."


def _require_compatible(step: Step, client: Client, provider: Provider) -> None:
    if step.api and provider.wire != step.api:
        raise StepError(f"{provider.title} does not speak {step.api}.", "api")
    if _can_use(client, provider):
        return
    usable = ", ".join(name for name in PROVIDERS if _can_use(client, get_provider(name, wires=client.wires)))
    message = f"{client.title} cannot speak to that. It takes {usable}, or an endpoint whose api is {client.wires[0]}."
    raise StepError(message, "api" if step.api else "provider")


def _can_use(client: Client, provider: Provider) -> bool:
    if provider.name == "copilot" and client.name != "copilot":
        return False
    return provider.wire in client.wires


def _locate(step: Step, client: Client, provider_name: str, model: str, is_local: bool) -> _Location:
    for key, (providers, is_required) in _PROVIDER_SPECIFIC_KEYS.items():
        if getattr(step, key) and provider_name not in providers:
            raise StepError(f"This is only for the provider {' or '.join(providers)}.", key)
        if is_required and provider_name in providers and not getattr(step, key):
            raise StepError(f"The provider {provider_name} needs this key.", key)
    endpoint = _clean_endpoint(step.endpoint, provider_name, is_local)
    return _Location(provider_name, endpoint, step.region, _choose_api(step, client, provider_name, model))


def _implied_provider(step: Step, client: Client, model: str, catalogue: Sequence[CatalogueEntry]) -> str:
    """Returns the provider of a step that names none. For a manifest, the catalogue says who has the model."""
    if step.endpoint:
        return "azure" if _AZURE_ORIGIN.match(step.endpoint) else COMPATIBLE
    if step.region:
        return "bedrock"
    if not isinstance(client, ManifestClient):
        return client.provider
    hosts = [
        entry.provider for entry in catalogue if entry.model == model.lower() and entry.provider in PUBLIC_PROVIDERS
    ]
    return client.provider if client.provider in hosts else next(iter(hosts), client.provider)


def _clean_endpoint(endpoint: str, provider_name: str, is_local: bool) -> str:
    """Returns the base URL of a step's `endpoint`, without an API path such as `/chat/completions`, or "" if it has
    none.

    Raises StepError if the provider is Azure and the host is not Azure's, or if the workspace may not reach the host.
    """
    if not endpoint:
        return ""
    if provider_name == "azure":
        # The key is Azure's, so it may go to no other host.
        match = _AZURE_ORIGIN.match(endpoint)
        if not match or endpoint[match.end() :][:1] not in ("", "/"):
            message = "Give it as https://RESOURCE.openai.azure.com. For another host, use the provider compatible."
            raise StepError(message, "endpoint")
        endpoint = match[0]
    try:
        remote_hosts.require_reachable(urlsplit(endpoint).hostname or "", is_local)
    except Refusal as refusal:
        raise StepError(refusal.message, "endpoint", code=refusal.code, next_steps=refusal.next_steps) from refusal
    return re.sub(r"/(chat/completions|responses|messages)$", "", endpoint)


def _choose_api(step: Step, client: Client, provider_name: str, model: str) -> str:
    if provider_name == COMPATIBLE:
        return step.api or client.wires[0]
    if provider_name != "copilot":
        return ""
    if step.api in ("messages", "gemini"):
        raise StepError("For the provider copilot, this is chat or responses.", "api")
    # Chat is left empty, as it is in the setups that are already stored.
    return "responses" if (step.api or copilot_api(model)) == "responses" else ""


def _normalize_model(model: str, provider: Provider, entries: Mapping[str, CatalogueEntry]) -> str:
    """Returns a model's id in the form that its provider accepts. Raises StepError for an id that Bedrock cannot use.

    The id is put in lower case only for a scripted model, or for a catalogue model at a public provider.
    """
    if provider.name == "openrouter" and model.count("/") > 1:
        model = model.removeprefix("openrouter/")
    if model.lower() in scripted_models.MODELS:
        return model.lower()
    if provider.name == "bedrock" and not re.search(r"^arn:|anthropic\.", model):
        # Claude Code would ask for an id of its own choosing.
        raise StepError(f"Give Bedrock's own id or an ARN, such as global.anthropic.{model[:60]}.", "model")
    if model.lower() in entries and provider.name in PUBLIC_PROVIDERS:
        return model.lower()
    return model


def _options(values: Mapping[str, str]) -> dict[str, str]:
    options = {}
    for axis, value in values.items():
        if axis.startswith("options."):
            is_boolean = value.lower() in ("true", "false")
            options[axis.removeprefix("options.")] = value.lower() if is_boolean else value
    return options


def _access_facts(model: str, provider: Provider, entry: CatalogueEntry | None) -> dict[str, str | None]:
    """Returns the StepFacts fields that say how a model is reached: its kind of route and its access class.

    For a model in the catalogue, they also include the provider's offer and the date when its terms were checked.
    """
    facts: dict[str, str | None] = {
        "route": "official" if base_url(provider) == provider.origin else "operator",
        "access_class": "subscription" if provider.name == "copilot" else "api_key",
    }
    if entry:
        facts["access_class"] = entry.access_class
        facts["offer"] = entry.offer
        facts["terms_checked"] = entry.terms_checked.isoformat() if entry.terms_checked else None
    if model in scripted_models.MODELS:
        facts["route"] = "scripted"
        facts["access_class"] = "none"
    return facts


def _find_prices(step: Step, model: str, entry: CatalogueEntry | None) -> Prices | None:
    """Returns the prices of a step's model, or None if they are unknown.

    Prices in the evaluation's file come first, then a scripted model's made-up prices, and then the catalogue's.
    """
    if step.prices:
        return Prices(**dict(step.prices))
    if model in scripted_models.MODELS:
        return scripted_models.MODELS[model].prices
    return entry.prices() if entry else None


def _cache_price_caution(model: str, prices: Prices, provider: Provider) -> str:
    needed = ("cache_read", "cache_write") if provider.wire in ("messages", "bedrock") else ("cache_read",)
    missing = [f"`{kind}`" for kind in needed if getattr(prices, kind) is None]
    if not missing or not prices.can_be_capped:
        return ""
    return (
        f"{model} has no price for {' or '.join(missing)}. If it uses a cache its cost will be unknown, "
        "and limits will count each cached token as two plain ones."
    )


def _unlisted_caution(model: str, provider: Provider, entries: Mapping[str, CatalogueEntry]) -> str:
    caution = (
        f"The catalogue has no {model} at {provider.title}, so it is limited in tokens, "
        "and its cost is unknown unless you give `prices`."
    )
    matches = difflib.get_close_matches(model, [*entries, *scripted_models.MODELS], 1)
    return f"{caution} Did you mean {matches[0]}?" if matches else caution
