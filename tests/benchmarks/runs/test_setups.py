"""The catalogue, what a public benchmark turns away, and what makes a setup."""

from importlib import import_module

import pytest
from django.apps import apps

from benchmarks.runs.models import CatalogueEntry
from benchmarks.runs.results import version_scores
from benchmarks.runs.setups import resolver
from fullbench.errors import Refusal
from fullbench.workspaces import provider_keys
from sandboxes.gateway.traffic import Traffic
from tests.support.versions import frozen

SOL = "codex:gpt-6.2-sol"


@pytest.fixture
def version(people):
    # A test that commits empties every table behind it.
    import_module("benchmarks.runs.migrations.0006_catalogue").fill(apps, None)
    return frozen(people.owner.workspace)


def facts(version, name=SOL, limit=None):
    return resolver.resolve_setups(version, [name], limit)[0].facts


def test_every_shipped_entry_is_sound_can_be_capped_and_is_admitted(version):
    assert {entry.provider for entry in CatalogueEntry.objects.exclude(cutoff="")} == {
        "openai",
        "anthropic",
        "openrouter",
    }
    for entry in CatalogueEntry.objects.all():
        entry.full_clean()
        assert entry.prices().can_be_capped
        assert facts(version, f"{entry.clients[0]}:{entry.model}").agent.upstream == entry.upstream


@pytest.mark.parametrize(
    ("name", "code", "said"),
    [
        ("codex:ft:gpt-5.5:acme::1", "fine_tune", "fine-tune"),
        ("codex:azure/gpt-5.5", "custom_endpoint", "Azure OpenAI"),
        ("claude-code:us.anthropic.claude-opus-5-5-v1:0", "custom_endpoint", "Bedrock"),
        ("codex:gpt-5.5@https://me:secret@example.org/v1", "custom_endpoint", "That entrant names a custom endpoint"),
        ("codex:gpt-5-chat-latest", "moving_name", "moves"),
        ("opencode:openrouter/auto", "moving_name", "moves"),
        ("opencode:x-ai/grok-4.7:free", "moving_name", "moves"),
        ("opencode:x-ai/grok-4.7:online", "moving_name", "search the web"),
        ("codex:claude-opus-5-5", "unknown_entrant", "no model"),
    ],
)
def test_a_public_benchmark_turns_away_what_its_creator_could_steer(version, name, code, said):
    with pytest.raises(Refusal, match=said) as refused:
        facts(version, name)
    assert refused.value.code == code


def test_a_name_as_people_type_it_is_the_same_setup(version):
    typed = [" OpenCode : X-AI/Grok-4.7 ", "opencode:openrouter/x-ai/grok-4.7"]
    assert {facts(version, name) for name in typed} == {facts(version, "opencode:x-ai/grok-4.7")}


def test_whatever_changes_a_result_makes_another_setup_and_a_price_does_not(version, people, settings):
    entry, seen = CatalogueEntry.objects.filter(model="gpt-6.2-sol"), [facts(version).digest]
    entry.update(input_price=9)
    assert facts(version).digest == seen[0]
    changes = [
        lambda: entry.update(effort="low"),
        lambda: entry.update(offer="Scale tier"),
        lambda: entry.update(terms_checked="2026-12-01"),
        lambda: setattr(settings, "PROVIDER_URLS", settings.PROVIDER_URLS | {"openai": "http://127.0.0.1:1"}),
        lambda: setattr(version, "agent_seconds", 61),
        lambda: provider_keys.add_key(people.owner, "openai", "made-up-key-0123456789", 500),
    ]
    for change in changes:
        change()
        seen.append(facts(version).digest)
    assert len(set(seen)) == len(seen)
    assert [facts(version, limit=limit).limit_microdollars for limit in (None, 400, 600)] == [500, 400, 500]


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"cutoff": "2026-02-30", "cutoff_source": "https://example.org/"}, "no such day"),
        ({"cutoff": "2026-02"}, "needs the source"),
        ({"clients": '["claude-code"]'}, "write [&quot;codex&quot;]"),
        ({"provider": "openrouter", "clients": '"opencode"'}, "need one"),
        ({"input_price": "-1"}, "greater than or equal to 0"),
        ({"long_after": "1000"}, "or neither"),
        ({}, ""),
    ],
)
def test_the_admin_takes_only_sound_entries(admin_client, wrong, said):
    entry = {"provider": "openai", "model": " GPT-7 ", "clients": '"codex"'} | wrong
    assert said in admin_client.post("/admin/runs/catalogueentry/add/", entry).text
    assert CatalogueEntry.objects.filter(model="gpt-7", clients=["codex"]).exists() == (not wrong)


@pytest.mark.parametrize(
    ("seen", "odd"),
    [
        ({"models": ["google/gemini-4-argon-20261013"], "upstreams": ["Google AI Studio"]}, ()),
        ({"models": ["google/gemini-4-argon-mini"]}, ("answered as google/gemini-4-argon-mini",)),
        ({"upstreams": ["Google"]}, ("routed to Google",)),
        ({"server_tools": ["url_citation"]}, ("used url_citation",)),
    ],
)
def test_what_in_a_reply_makes_an_entrant_unrankable(version, seen, odd):
    assert (
        version_scores.find_irregularities(facts(version, "opencode:google/gemini-4-argon"), [Traffic(**seen)]) == odd
    )
