"""From `CLIENT:MODEL` to an entrant that is ready to be written down."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from benchmarks.models import Benchmark
from benchmarks.runs.models import CatalogueEntry, Setup, Version
from benchmarks.runs.setup_facts import AgentFacts, SetupFacts
from benchmarks.runs.setups import public_rules, scripted_models
from benchmarks.runs.setups.controls import CONTROLS
from benchmarks.runs.setups.prompts import PROMPT
from benchmarks.tasks.models import Revision
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces import provider_keys
from sandboxes import agents
from sandboxes.clients import CLIENTS, PUBLIC_CLIENTS
from sandboxes.clients.protocol import Client
from sandboxes.protocol import Limits
from sandboxes.providers.pricing import Prices
from sandboxes.providers.protocol import Provider
from sandboxes.providers.table import PROVIDERS, base_url


@dataclass(frozen=True)
class ResolvedSetup:
    facts: SetupFacts
    # Only for one whose tokens are paid for.
    provider: Provider | None = None
    key_is_stored: bool = False
    prices: Prices = field(default_factory=Prices)
    cutoff: str = ""
    cutoff_source: str = ""
    is_withdrawn: bool = False

    @property
    def is_priced(self) -> bool:
        return self.prices.can_be_capped

    def as_model_fields(self) -> dict[str, Any]:
        """The fields of a Player. It records the setup."""
        return {
            "setup": Setup.objects.get_or_create(digest=self.facts.digest, defaults={"data": self.facts.as_json()})[0],
            "key_variable": self.provider.key_variable if self.provider else "",
            "key_is_stored": self.key_is_stored,
            "prices": self.prices.as_json(),
        }


def resolve_setups(version: Version, names: Sequence[str], limit: int | None) -> list[ResolvedSetup]:
    needs = {_needs(digest) for digest in version.tasks.values_list("revision__digest", flat=True)}
    bare = SetupFacts(
        name="",
        agent=None,
        image_definitions=tuple(sorted({image for image, _ in needs})),
        limits=tuple(sorted({limits for _, limits in needs}, key=str)),
        agent_seconds=version.agent_seconds,
        limit_microdollars=None,
    )
    found = (_candidate(version.benchmark, normalize_name(name), bare, limit) for name in names)
    return list({candidate.facts.name: candidate for candidate in found}.values())


def normalize_name(name: str) -> str:
    """An entrant's name, whatever its case and spaces, and with each client's other ways of writing it undone."""
    client, colon, model = "".join(name.lower().split()).partition(":")
    # OpenCode's own name for a model has its provider in front.
    model = model.removeprefix("openrouter/") if model.count("/") > 1 else model
    return f"{'claude-code' if client == 'claude' else client}{colon}{model}"


def offered_names() -> list[str]:
    real = [f"{client}:{entry.model}" for entry in CatalogueEntry.objects.on_offer() for client in entry.clients]
    return [*real, *(f"{client}:{model}" for client in PUBLIC_CLIENTS for model in scripted_models.MODELS), *CONTROLS]


def withdrawn(name: str) -> Refusal:
    """Returns the refusal of an entrant whose model staff have withdrawn."""
    message = f"{name} has been withdrawn from the catalogue, since it is no longer available."
    return Refusal(Code.WITHDRAWN_MODEL, message, f"On offer: {', '.join(offered_names())}.")


@lru_cache(maxsize=2**14)
def _needs(revision: str) -> tuple[str, Limits]:
    """Its image's digest and its limits. A definition is large, and never changes."""
    harness = Revision(digest=revision).definition().blueprint.harness
    return harness.environment.image_definition.definition_digest, harness.limits


def _candidate(benchmark: Benchmark, name: str, bare: SetupFacts, limit: int | None) -> ResolvedSetup:
    if name in CONTROLS:
        return ResolvedSetup(bare.model_copy(update={"name": name}))
    client_name, _, model = name.partition(":")
    client = CLIENTS.get(client_name)
    entries = CatalogueEntry.objects.all() if benchmark.can.use_any_model else CatalogueEntry.objects.public()
    entry = entries.filter(provider=client.provider, model=model).first() if client else None
    if not benchmark.can.use_any_model:
        public_rules.require_public(name, entry.upstream if entry else "")
    if not client or not model:
        raise _unknown(
            name, f"{name[:80]!r} is not CLIENT:MODEL, with one of {', '.join(PUBLIC_CLIENTS)} for the client."
        )

    def setup(limit: int | None, **facts: str | None) -> SetupFacts:
        agent = _agent(client, model, **facts)
        return bare.model_copy(update={"name": f"{client.name}:{model}", "agent": agent, "limit_microdollars": limit})

    if model in scripted_models.MODELS:
        upstream = "scripted" if client.provider == "openrouter" else ""
        facts = setup(limit, effort="", route="scripted", access_class="none", upstream=upstream)
        return ResolvedSetup(facts, prices=scripted_models.MODELS[model][1])
    if entry is None or client.name not in entry.clients:
        raise _unknown(name, f"The catalogue has no model {model[:80]!r} for {client.title}.")
    provider, key = PROVIDERS[client.provider], provider_keys.find_key(benchmark.workspace, client.provider)
    facts = setup(
        min(filter(None, [limit, key.limit_microdollars if key else None]), default=None),
        effort=entry.effort,
        route="official" if base_url(provider) == provider.origin else "operator",
        access_class=entry.access_class,
        offer=entry.offer,
        terms_checked=entry.terms_checked.isoformat() if entry.terms_checked else None,
        upstream=entry.upstream,
    ).with_default_limit(entry.prices().can_be_capped)
    return ResolvedSetup(
        facts, provider, key is not None, entry.prices(), entry.cutoff, entry.cutoff_source, entry.is_withdrawn
    )


def _agent(client: Client, model: str, **facts: str | None) -> AgentFacts:
    configuration = agents.configuration_digest(
        agents.ConfiguredClient(client, facts["effort"] or ""), model, PROVIDERS[client.provider].wire, PROMPT
    )
    return AgentFacts.model_validate(
        {"client": client.name, "client_version": client.version, "provider": client.provider, "model": model}
        | {"configuration_digest": configuration, **facts}
    )


def _unknown(name: str, message: str) -> Refusal:
    offered = offered_names()
    nearest = "".join(f"Did you mean {near}? " for near in difflib.get_close_matches(name, offered, 1))
    step = f"{nearest}On offer: {', '.join(offered)}. Staff add models in the admin."
    return Refusal(Code.UNKNOWN_ENTRANT, message, step)
