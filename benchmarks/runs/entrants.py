"""From `CLIENT:MODEL` to an entrant that is ready to be written down."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from benchmarks.runs import scripted
from benchmarks.runs.controls import CONTROLS
from benchmarks.runs.models import CatalogueEntry, Version
from benchmarks.runs.setups import AgentFacts, SetupFacts
from fullbench.refusal import Refusal
from sandboxes import agents, images
from sandboxes.clients import CLIENTS
from sandboxes.clients.protocol import Client
from sandboxes.gateway.metering import Prices
from sandboxes.gateway.providers import PROVIDERS, origin_of

PROMPT = """The repository in your working directory needs the change described below. Make it by editing files.

The project's dependencies are installed and its tests can be run. There is no network, and nobody to answer \
questions. Your work is judged by tests that you cannot see; changes to tests and to test settings are ignored.

{statement}
"""


@dataclass(frozen=True)
class Candidate:
    facts: SetupFacts
    key_variable: str = ""
    prices: Prices = field(default_factory=Prices)
    cutoff: str = ""
    cutoff_source: str = ""


def candidates(version: Version, names: Sequence[str], limit: int | None) -> list[Candidate]:
    harnesses = [entry.revision.definition().blueprint.harness for entry in version.tasks.select_related("revision")]
    bare = SetupFacts(
        name="",
        agent=None,
        image_definitions=tuple(
            sorted({images.IMAGES[each.environment.image].definition_digest for each in harnesses})
        ),
        limits=tuple(sorted({harness.limits for harness in harnesses}, key=str)),
        agent_seconds=version.agent_seconds,
        limit_microdollars=None,
    )
    found = (_candidate(name.strip().lower(), bare, limit) for name in names)
    return list({candidate.facts.name: candidate for candidate in found}.values())


def on_offer() -> list[str]:
    real = [f"{client}:{entry.model}" for entry in CatalogueEntry.objects.all() for client in entry.clients]
    return [*real, *(f"{client}:{model}" for client in CLIENTS for model in scripted.MODELS), *CONTROLS]


def _candidate(name: str, bare: SetupFacts, limit: int | None) -> Candidate:
    if name in CONTROLS:
        return Candidate(bare.model_copy(update={"name": name}))
    client_name, _, model = (part.strip() for part in name.partition(":"))
    if not (client := CLIENTS.get({"claude": "claude-code"}.get(client_name, client_name))) or not model:
        raise _unknown(name, f"{name[:80]!r} is not CLIENT:MODEL, with {' or '.join(CLIENTS)} for the client.")

    def setup(**facts: str) -> SetupFacts:
        agent = _agent(client, model, **facts)
        return bare.model_copy(update={"name": f"{client.name}:{model}", "agent": agent, "limit_microdollars": limit})

    if model in scripted.MODELS:
        return Candidate(setup(effort="", route="scripted", access_class="none"), prices=scripted.MODELS[model][1])
    entry = CatalogueEntry.objects.filter(provider=client.provider, model=model).first()
    if entry is None or client.name not in entry.clients:
        raise _unknown(name, f"The catalogue has no model {model[:80]!r} for {client.title}.")
    provider = PROVIDERS[client.provider]
    route = "official" if origin_of(provider) == provider.origin else "operator"
    prices = Prices(**{kind: _plain(getattr(entry, f"{kind}_price")) for kind in Prices.model_fields})
    facts = setup(effort=entry.effort, route=route, access_class="api_key")
    return Candidate(facts, provider.key_variable, prices, entry.cutoff, entry.cutoff_source)


def _agent(client: Client, model: str, **facts: str) -> AgentFacts:
    configuration = agents.configuration_digest(client, model, facts["effort"], PROMPT)
    return AgentFacts.model_validate(
        {"client": client.name, "client_version": client.version, "provider": client.provider, "model": model}
        | {"configuration_digest": configuration, **facts}
    )


def _plain(price: Decimal | None) -> str | None:
    return None if price is None else f"{price.normalize():f}"


def _unknown(name: str, message: str) -> Refusal:
    offered = on_offer()
    nearest = "".join(f"Did you mean {near}? " for near in difflib.get_close_matches(name, offered, 1))
    step = f"{nearest}On offer: {', '.join(offered)}. Staff add models in the admin."
    return Refusal("unknown_entrant", message, step)
