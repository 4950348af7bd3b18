"""Resolves the names of entrants, such as `codex:gpt-5.5`, into setups, using the catalogue."""

import difflib
from collections.abc import Sequence
from functools import lru_cache

from benchmarks.models import Benchmark
from benchmarks.runs.models import CatalogueEntry, Version
from benchmarks.runs.setup_facts import AgentFacts, SetupFacts
from benchmarks.runs.setups import public_rules, scripted_models
from benchmarks.runs.setups.controls import CONTROLS
from benchmarks.runs.setups.prompts import PROMPT
from benchmarks.runs.setups.resolved import ResolvedSetup, ResolvedStep
from benchmarks.tasks.models import Revision
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces import provider_keys
from sandboxes import agents
from sandboxes.clients import CLIENTS, PUBLIC_CLIENTS
from sandboxes.clients.protocol import Client
from sandboxes.protocol import Limits
from sandboxes.providers.table import PROVIDERS, base_url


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
    setups = [_resolve(version.benchmark, normalize_name(name), shared_facts, limit) for name in names]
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
    """Returns the name of every entrant that a new public run can have."""
    real = [f"{client}:{entry.model}" for entry in CatalogueEntry.objects.on_offer() for client in entry.clients]
    scripted = [f"{client}:{model}" for client in PUBLIC_CLIENTS for model in scripted_models.MODELS]
    return [*real, *scripted, *CONTROLS]


@lru_cache(maxsize=2**14)
def image_and_limits(revision_digest: str) -> tuple[str, Limits]:
    """Returns the image digest and the sandbox limits of the task revision with this digest.

    The result is cached, because a task's definition is large and never changes.
    """
    harness = Revision(digest=revision_digest).definition().blueprint.harness
    return harness.environment.image_definition.definition_digest, harness.limits


def _resolve(benchmark: Benchmark, name: str, shared_facts: SetupFacts, limit: int | None) -> ResolvedSetup:
    facts = shared_facts.model_copy(update={"name": name})
    if name in CONTROLS:
        return ResolvedSetup(facts)

    client_name, _, model = name.partition(":")
    client = CLIENTS.get(client_name)
    entries = CatalogueEntry.objects.all() if benchmark.can.use_any_model else CatalogueEntry.objects.public()
    entry = entries.filter(provider=client.provider, model=model).first() if client else None
    if not benchmark.can.use_any_model:
        public_rules.require_allowed(name, entry.upstream if entry else "")
    if not client or not model:
        message = f"{name[:80]!r} is not CLIENT:MODEL, with one of {', '.join(PUBLIC_CLIENTS)} for the client."
        raise _unknown_entrant(name, message)
    if model in scripted_models.MODELS:
        return _scripted_setup(facts, client, model, limit)
    if entry is None or client.name not in entry.clients:
        raise _unknown_entrant(name, f"The catalogue has no model {model[:80]!r} for {client.title}.")
    return _catalogue_setup(benchmark, facts, client, entry, limit)


def _scripted_setup(facts: SetupFacts, client: Client, model: str, limit: int | None) -> ResolvedSetup:
    upstream = "scripted" if client.provider == "openrouter" else ""
    agent = _agent_facts(client, model, effort="", route="scripted", access_class="none", upstream=upstream)
    facts = facts.model_copy(update={"agent": agent, "limit_microdollars": limit})
    [step_facts] = facts.all_steps()
    step = ResolvedStep(step_facts, PROVIDERS[client.provider], scripted_models.MODELS[model].prices)
    return ResolvedSetup(facts, (step,))


def _catalogue_setup(
    benchmark: Benchmark, facts: SetupFacts, client: Client, entry: CatalogueEntry, limit: int | None
) -> ResolvedSetup:
    provider = PROVIDERS[client.provider]
    prices = entry.prices()
    agent = _agent_facts(
        client,
        entry.model,
        effort=entry.effort,
        route="official" if base_url(provider) == provider.origin else "operator",
        access_class=entry.access_class,
        offer=entry.offer,
        terms_checked=entry.terms_checked.isoformat() if entry.terms_checked else None,
        upstream=entry.upstream,
    )
    stored_key = provider_keys.find_key(benchmark.workspace, client.provider)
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


def _agent_facts(client: Client, model: str, effort: str, **other_facts: str | None) -> AgentFacts:
    configured_client = agents.ConfiguredClient(client, effort)
    wire = PROVIDERS[client.provider].wire
    return AgentFacts.model_validate(
        {
            "client": client.name,
            "client_version": client.version,
            "provider": client.provider,
            "model": model,
            "effort": effort,
            "configuration_digest": agents.configuration_digest(configured_client, model, wire, PROMPT),
            **other_facts,
        }
    )


def _unknown_entrant(name: str, message: str) -> Refusal:
    offered = offered_names()
    suggestions = [f"Did you mean {match}?" for match in difflib.get_close_matches(name, offered, 1)]
    advice = f"On offer: {', '.join(offered)}. Staff add models in the admin."
    return Refusal(Code.UNKNOWN_ENTRANT, message, *suggestions, advice)
