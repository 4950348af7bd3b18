"""Resolving an entrant's name: which names a public benchmark refuses, and what makes a setup."""

import pytest

from benchmarks.runs.models import CatalogueEntry
from benchmarks.runs.setups import resolver
from fullbench.errors import Refusal
from fullbench.workspaces import provider_keys
from tests.support.versions import frozen

SOL = "codex:gpt-6.2-sol"


@pytest.fixture
def version(people):
    # A test that commits empties every table behind it.
    return frozen(people.owner.workspace)


def resolve(version, name=SOL, limit=None):
    return resolver.resolve_setups(version, [name], limit)[0].facts


def test_every_shipped_entry_is_valid_can_be_capped_and_is_allowed(version):
    with_cutoffs = CatalogueEntry.objects.exclude(cutoff="")
    assert {entry.provider for entry in with_cutoffs} == {"openai", "anthropic", "google", "openrouter"}
    for entry in CatalogueEntry.objects.all():
        entry.full_clean()
        assert entry.prices().can_be_capped
        assert resolve(version, f"{entry.clients[0]}:{entry.model}").agent.upstream == entry.upstream


@pytest.mark.parametrize(
    ("name", "code", "message"),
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
def test_a_public_benchmark_refuses_what_its_creator_could_steer(version, name, code, message):
    with pytest.raises(Refusal, match=message) as refused:
        resolve(version, name)
    assert refused.value.code == code


def test_a_name_as_people_type_it_is_the_same_setup(version):
    typed = [" OpenCode : X-AI/Grok-4.7 ", "opencode:openrouter/x-ai/grok-4.7"]
    assert {resolve(version, name) for name in typed} == {resolve(version, "opencode:x-ai/grok-4.7")}


def test_whatever_changes_a_result_makes_another_setup_and_a_price_does_not(version, people, settings):
    entry = CatalogueEntry.objects.filter(model="gpt-6.2-sol")
    digests = [resolve(version).digest]
    entry.update(input_price=9)
    assert resolve(version).digest == digests[0]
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
        digests.append(resolve(version).digest)
    assert len(set(digests)) == len(digests)


@pytest.mark.parametrize(("requested", "expected"), [(None, 500), (400, 400), (600, 500)])
def test_the_lower_of_the_requested_limit_and_that_of_the_key_holds(version, people, requested, expected):
    provider_keys.add_key(people.owner, "openai", "made-up-key-0123456789", 500)
    assert resolve(version, limit=requested).limit_microdollars == expected


@pytest.mark.parametrize(
    ("mistake", "message"),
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
def test_the_admin_takes_only_valid_entries(admin_client, mistake, message):
    entry = {"provider": "openai", "model": " GPT-7 ", "clients": '"codex"'} | mistake
    assert message in admin_client.post("/admin/runs/catalogueentry/add/", entry).text
    assert CatalogueEntry.objects.filter(model="gpt-7", clients=["codex"]).exists() == (not mistake)
