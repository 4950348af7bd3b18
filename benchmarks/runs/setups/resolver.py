"""Resolves the names of entrants, such as `codex:gpt-5.5`, into setups, using the catalogue."""

import difflib
from collections.abc import Sequence
from functools import lru_cache

from benchmarks.models import Benchmark
from benchmarks.runs.models import CatalogueEntry, Version
from benchmarks.runs.setup_facts import AgentFacts, SetupFacts
from benchmarks.runs.setups import public_rules, scripted_models, workspace_clients
from benchmarks.runs.setups.controls import CONTROLS
from benchmarks.runs.setups.prompts import PROMPT
from benchmarks.runs.setups.resolved import ResolvedSetup, ResolvedStep
from benchmarks.runs.setups.workspace_clients import WorkspaceClients
from benchmarks.tasks.models import Revision
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.provider_rows import PUBLIC_ROWS
from fullbench.workspaces import provider_keys
from sandboxes import agents
from sandboxes.clients import CLIENTS, PUBLIC_CLIENTS
from sandboxes.clients.protocol import Client
from sandboxes.protocol import Limits
from sandboxes.providers.protocol import Provider
from sandboxes.providers.table import base_url, get_provider


def resolve_setups(version: Version, names: Sequence[str], limit: int | None) -> list[ResolvedSetup]:
    """Returns a setup for each distinct entrant name, such as `codex:gpt-5.5` or `reference`, to run on the version.

    `limit` is an attempt's cost limit in microdollars. A lower limit on the provider key takes its place, and a paid
    setup with neither gets the default. Refuses a name that is unknown, or that a public benchmark does not allow.
    """
    digests = version.tasks.values_list("revision__digest", flat=True)
    sandboxes = {image_and_limits(digest) for digest in digests}
    shared_facts = SetupFacts(
        name="",
        agent=None,
        image_definitions=tuple(sorted({image for image, _ in sandboxes})),
        limits=tuple(sorted({limits for _, limits in sandboxes}, key=str)),
        agent_seconds=version.agent_seconds,
        limit_microdollars=None,
    )
    clients = WorkspaceClients(version.benchmark.workspace)
    setups = [_resolve(version.benchmark, clients, normalize_name(name), shared_facts, limit) for name in names]
    return list({setup.name: setup for setup in setups}.values())


def normalize_name(name: str) -> str:
    """Returns an entrant's name in its standard form: lower case, with no spaces, and with aliases replaced."""
    client, colon, model = "".join(name.lower().split()).partition(":")
    if client == "claude":
        client = "claude-code"
    # OpenCode's own name for a model has its provider in front.
    if model.count("/") > 1:
        model = model.removeprefix("openrouter/")
    return f"{client}{colon}{model}"


def offered_names() -> list[str]:
    """Returns the entrants that are suggested for a new public run. A model also runs in any client of its API."""
    real = [f"{client}:{entry.model}" for entry in CatalogueEntry.objects.on_offer() for client in entry.clients]
    scripted = [f"{row.client}:{model}" for row in PUBLIC_ROWS.values() for model in scripted_models.MODELS]
    return [*real, *scripted, *CONTROLS]


@lru_cache(maxsize=2**14)
def image_and_limits(revision_digest: str) -> tuple[str, Limits]:
    """Returns the image digest and the sandbox limits of the task revision with this digest.

    The result is cached, because a task's definition is large and never changes.
    """
    harness = Revision(digest=revision_digest).definition().blueprint.harness
    return harness.environment.image_definition.definition_digest, harness.limits


def _resolve(
    benchmark: Benchmark, clients: WorkspaceClients, name: str, shared_facts: SetupFacts, limit: int | None
) -> ResolvedSetup:
    facts = shared_facts.model_copy(update={"name": name})
    if name in CONTROLS:
        return ResolvedSetup(facts)

    client_name, _, model = name.partition(":")
    client = clients.find(client_name)
    entry = _find_entry(benchmark, client, model) if client else None
    if not benchmark.can.use_any_model:
        # The name that a workspace gave its own client says nothing of the model.
        is_own = client is not None and client_name not in CLIENTS
        public_rules.require_allowed(f"own:{model}" if is_own else name, entry.upstream if entry else "")
    if not client or not model:
        known = [each for each in clients.names() if each in PUBLIC_CLIENTS or each not in CLIENTS]
        raise _unknown_entrant(
            name, f"{name[:80]!r} is not CLIENT:MODEL, with one of {', '.join(known)} for the client."
        )
    if model in scripted_models.MODELS:
        return _scripted_setup(facts, client, model, limit)
    if entry is None:
        raise _unknown_entrant(name, f"The catalogue has no model {model[:80]!r} for {client.title}.")
    return _catalogue_setup(benchmark, facts, client, entry, limit)


def _find_entry(benchmark: Benchmark, client: Client, model: str) -> CatalogueEntry | None:
    """Returns a model's entry at the client's usual provider, or else at another whose API the client speaks."""
    entries = CatalogueEntry.objects.all() if benchmark.can.use_any_model else CatalogueEntry.objects.public()
    usable = [entry for entry in entries.filter(model=model) if entry.can_run_in(client)]
    return min(usable, key=lambda entry: entry.provider != client.provider, default=None)


def _scripted_setup(facts: SetupFacts, client: Client, model: str, limit: int | None) -> ResolvedSetup:
    provider = get_provider(client.provider, wires=client.wires)
    upstream = "scripted" if client.provider == "openrouter" else ""
    agent = _agent_facts(client, provider, model, effort="", route="scripted", access_class="none", upstream=upstream)
    facts = facts.model_copy(update={"agent": agent, "limit_microdollars": limit})
    [step_facts] = facts.all_steps()
    return ResolvedSetup(facts, (ResolvedStep(step_facts, provider, scripted_models.MODELS[model].prices),))


def _catalogue_setup(
    benchmark: Benchmark, facts: SetupFacts, client: Client, entry: CatalogueEntry, limit: int | None
) -> ResolvedSetup:
    provider = get_provider(entry.provider, wires=client.wires)
    prices = entry.prices()
    agent = _agent_facts(
        client,
        provider,
        entry.model,
        effort=entry.effort_in(client),
        route="official" if base_url(provider) == provider.origin else "operator",
        access_class=entry.access_class,
        offer=entry.offer,
        terms_checked=entry.terms_checked.isoformat() if entry.terms_checked else None,
        upstream=entry.upstream,
    )
    stored_key = provider_keys.find_key(benchmark.workspace, provider.name)
    key_limit = stored_key.limit_microdollars if stored_key else None
    lowest_limit = min(filter(None, [limit, key_limit]), default=None)
    facts = facts.model_copy(update={"agent": agent, "limit_microdollars": lowest_limit})
    facts = facts.with_default_limit(prices.can_be_capped)
    [step_facts] = facts.all_steps()
    return ResolvedSetup(
        facts,
        steps=(ResolvedStep(step_facts, provider, prices, entry),),
        key_variables=(provider.key_variable,),
        key_is_stored=stored_key is not None,
        cutoff=entry.cutoff,
        cutoff_source=entry.cutoff_source,
    )


def _agent_facts(client: Client, provider: Provider, model: str, effort: str, **other_facts: str | None) -> AgentFacts:
    configured_client = agents.ConfiguredClient(client, effort)
    return AgentFacts.model_validate(
        {
            "client": client.name,
            "client_version": client.version,
            "provider": provider.name,
            "model": model,
            "effort": effort,
            "configuration_digest": agents.configuration_digest(configured_client, model, provider.wire, PROMPT),
            **workspace_clients.client_facts(client, provider),
            **other_facts,
        }
    )


def _unknown_entrant(name: str, message: str) -> Refusal:
    offered = offered_names()
    suggestions = [f"Did you mean {match}?" for match in difflib.get_close_matches(name, offered, 1)]
    advice = f"On offer: {', '.join(offered)}. Staff add models in the admin."
    return Refusal(Code.UNKNOWN_ENTRANT, message, *suggestions, advice)
