"""One step of a setup, from what the file says and what the catalogue knows."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from benchmarks.evaluations.config.evaluation_file import Step
from benchmarks.runs.catalogue import CatalogueEntry
from benchmarks.runs.setup_facts import StepFacts
from benchmarks.runs.setups import prompts, scripted_models
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import remote_hosts
from sandboxes import agents
from sandboxes.clients import CLIENTS
from sandboxes.providers.compatible import copilot_api
from sandboxes.providers.pricing import Prices
from sandboxes.providers.protocol import Provider
from sandboxes.providers.table import COMPATIBLE, PROVIDERS, PUBLIC_PROVIDERS, base_url, get_provider

_AZURE = re.compile(r"https://[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)")
# The providers that take each key, and whether they need it.
_TAKEN_BY = {
    "endpoint": (("azure", COMPATIBLE), True),
    "region": (("bedrock",), True),
    "api": ((COMPATIBLE, "copilot"), False),
    "upstream": (("openrouter",), False),
}


class Misfit(Exception):
    """What is wrong with a step, and at which of its keys."""

    def __init__(
        self, message: str, *key: str, code: Code = Code.BAD_YAML, next_steps: Sequence[NextStep | str] = ()
    ) -> None:
        super().__init__(message)
        self.key, self.code, self.next_steps = key, code, next_steps


@dataclass(frozen=True)
class Routed:
    facts: StepFacts
    provider: Provider
    prices: Prices
    entry: CatalogueEntry | None
    # What a person should know of it before paying.
    caution: str

    @property
    def is_paid(self) -> bool:
        return self.facts.route != "scripted"

    @property
    def is_free(self) -> bool:
        return not self.is_paid or (
            self.facts.access_class == "free_tier" and not (self.entry and self.entry.is_withdrawn)
        )


def route(
    step: Step,
    chosen: Mapping[str, str],
    name: str,
    approved: Sequence[str],
    catalogue: Sequence[CatalogueEntry],
    is_local: bool,
) -> Routed:
    """`chosen` has one value for each of the step's axes. Raises Misfit."""
    if not (client := CLIENTS.get(step.tool)):
        raise Misfit(f"This needs one of: {', '.join(CLIENTS)}.", "tool")
    if not (model := chosen["model"]):
        raise Misfit("This key is missing.", "model")
    if client.name == "claude-code" and chosen["effort"] in ("none", "minimal"):
        # It would pass over the flag, and the result would be of another effort than it says.
        raise Misfit(f"The least that {client.title} takes is low.", "effort")
    where = _where(step, model, is_local)
    provider = get_provider(where["provider"], where["endpoint"], where["region"], where["api"])
    if provider.wire not in client.wires or (provider.name == "copilot" and client.name != "copilot"):
        fitting = [
            key
            for key, each in PROVIDERS.items()
            if each.wire in client.wires and (key != "copilot" or client.name == key)
        ]
        own = f"an endpoint whose api is {client.wires[0]}"
        message = f"{client.title} cannot speak to that. It takes {', '.join(fitting)}, or {own}."
        raise Misfit(message, "api" if step.api else "provider")
    listed = {
        each.model: each
        for each in catalogue
        if each.provider == where["provider"] and each.endpoint in ("", where["endpoint"])
    }
    if provider.name == "openrouter" and model.count("/") > 1:
        model = model.removeprefix("openrouter/")
    entry, made_up = listed.get(model.lower()), scripted_models.MODELS.get(model.lower())
    if provider.name == "bedrock" and not made_up and not re.search(r"^arn:|anthropic\.", model):
        # Claude Code would ask for an id of its own choosing.
        raise Misfit(f"Give Bedrock's own id or an ARN, such as global.anthropic.{model[:60]}.", "model")
    model = model.lower() if made_up or (entry and provider.name in PUBLIC_PROVIDERS) else model
    options = {axis.removeprefix("options."): value for axis, value in chosen.items() if axis.startswith("options.")}
    options = {key: value.lower() if value.lower() in ("true", "false") else value for key, value in options.items()}
    tool = agents.ConfiguredClient(
        client, chosen["effort"] or (entry.effort if entry else ""), chosen["version"] or client.version, options
    )
    prompt = prompts.build_template(step.prompt, step.instructions.get(chosen["instructions"], ""), approved)
    try:
        configuration = agents.configuration_digest(tool, model, provider.wire, prompt)
    except ValueError as error:
        raise Misfit("Fullbench sets this itself.", "options", str(error)) from error
    facts = StepFacts.model_validate(
        {"name": name, "client": client.name, "client_version": tool.version, "model": model, "effort": tool.effort}
        | {
            "configuration_digest": configuration,
            "options": options,
            "prompt": prompt,
            **where,
            **_offer(provider, entry),
        }
        | {"upstream": step.upstream or (entry.upstream if entry else "")}
        | ({"route": "scripted", "access_class": "none"} if made_up else {})
    )
    prices = (
        Prices(**dict(step.prices)) if step.prices else made_up[1] if made_up else entry.prices() if entry else Prices()
    )
    caution = "" if entry or made_up or step.prices else _unlisted(model, provider, listed)
    return Routed(facts, provider, prices, entry, caution or _uncached(model, prices, provider))


def _where(step: Step, model: str, is_local: bool) -> dict[str, str]:
    client, endpoint = CLIENTS[step.tool], step.endpoint
    implied = (
        ("azure" if _AZURE.match(endpoint) else COMPATIBLE)
        if endpoint
        else "bedrock"
        if step.region
        else client.provider
    )
    name = step.provider or implied
    for key, (takers, is_needed) in _TAKEN_BY.items():
        if getattr(step, key) and name not in takers:
            raise Misfit(f"This is only for the provider {' or '.join(takers)}.", key)
        if is_needed and name in takers and not getattr(step, key):
            raise Misfit(f"The provider {name} needs this key.", key)
    if name == "azure":
        # Its key is the provider's, so it may go to no other host.
        if not (found := _AZURE.match(endpoint)) or endpoint[found.end() :][:1] not in ("", "/"):
            raise Misfit(
                "Give it as https://RESOURCE.openai.azure.com. For another host, use the provider compatible.",
                "endpoint",
            )
        endpoint = found[0]
    if endpoint:
        try:
            remote_hosts.require_reachable(urlsplit(endpoint).hostname or "", is_local)
        except Refusal as refusal:
            raise Misfit(refusal.message, "endpoint", code=refusal.code, next_steps=refusal.next_steps) from refusal
    api = (step.api or client.wires[0]) if name == COMPATIBLE else ""
    if name == "copilot":
        if step.api == "messages":
            raise Misfit("For the provider copilot, this is chat or responses.", "api")
        # Chat is left empty, as it is in the setups that are already stored.
        api = "responses" if (step.api or copilot_api(model)) == "responses" else ""
    endpoint = re.sub(r"/(chat/completions|responses|messages)$", "", endpoint)
    return {"provider": name, "endpoint": endpoint, "region": step.region, "api": api}


def _offer(provider: Provider, entry: CatalogueEntry | None) -> dict[str, str | None]:
    return {
        "route": "official" if base_url(provider) == provider.origin else "operator",
        "access_class": entry.access_class if entry else "subscription" if provider.name == "copilot" else "api_key",
        "offer": entry.offer if entry else "",
        "terms_checked": entry.terms_checked.isoformat() if entry and entry.terms_checked else None,
    }


def _uncached(model: str, prices: Prices, provider: Provider) -> str:
    needed = ("cache_read", "cache_write") if provider.wire in ("messages", "bedrock") else ("cache_read",)
    if not prices.can_be_capped or not (lacking := [f"`{kind}`" for kind in needed if getattr(prices, kind) is None]):
        return ""
    return (
        f"{model} has no price for {' or '.join(lacking)}. If it uses a cache its cost will be unknown, "
        "and limits will count each cached token as two plain ones."
    )


def _unlisted(model: str, provider: Provider, listed: Mapping[str, CatalogueEntry]) -> str:
    near = "".join(
        f" Did you mean {each}?" for each in difflib.get_close_matches(model, [*listed, *scripted_models.MODELS], 1)
    )
    unlisted = f"The catalogue has no {model} at {provider.title}"
    return f"{unlisted}, so it is limited in tokens, and its cost is unknown unless you give `prices`.{near}"
