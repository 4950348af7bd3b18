"""Withdrawn models, the shipped routes, and the names by which a provider may answer."""

from importlib import import_module

import pytest
from django.apps import apps
from django.urls import reverse

from benchmarks.runs.launch import orders
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import CatalogueEntry
from benchmarks.runs.results import version_scores
from benchmarks.runs.setups import resolver, shipped_models
from fullbench.cli.terminal import Terminal
from fullbench.errors import Refusal
from fullbench.workspaces import provider_keys
from publishing.quickstart.walkthrough import choose_real_entrants
from sandboxes.gateway.traffic import Traffic
from sandboxes.providers.model_names import is_same_model
from tests.support.versions import frozen

SOL = "codex:gpt-6.2-sol"
DEEPSEEK = "deepseek/deepseek-v4.1-flash-1017"
ROUTE_MIGRATION = import_module("benchmarks.runs.migrations.0002_deepseek_route")


@pytest.fixture
def version(people, own_secrets):
    """A frozen version, with the catalogue as the first release shipped it."""
    CatalogueEntry.objects.filter(model=DEEPSEEK).update(**ROUTE_MIGRATION.AS_SHIPPED)
    return frozen(people.owner.workspace)


def withdraw(model="gpt-6.2-sol"):
    CatalogueEntry.objects.filter(model=model).update(is_withdrawn=True)


def add_run(version, name, outcome):
    [setup] = orders.resolve_order(version, Order([name]))
    entrant = version.runs.create(number=1, repetitions=3).entrants.create(**setup.as_model_fields())
    entrant.attempts.create(task=version.tasks.first(), arm="a", repetition=1, outcome=outcome)


def test_a_withdrawn_model_is_offered_on_no_page_and_by_no_tool(version, browse, call):
    browser = browse("primary_owner")

    def places_that_offer_it():
        texts = {
            "start page": browser.get(reverse("start-run", args=[version.benchmark_id, 1])).text,
            "models page": browser.get(reverse("models")).text,
            "sitemap": browser.get("/sitemap.xml").text,
            "tool": str(call("list_models", who="owner")),
            "refusals": str(resolver.offered_names()),
        }
        return [place for place, text in texts.items() if "gpt-6.2-sol" in text]

    assert places_that_offer_it() == ["start page", "models page", "sitemap", "tool", "refusals"]
    withdraw()
    assert places_that_offer_it() == []


def test_a_withdrawn_model_that_is_named_is_refused_with_the_reason(version):
    withdraw()
    with pytest.raises(Refusal, match="has been withdrawn") as refused:
        orders.resolve_order(version, Order([SOL, "nothing"]))
    assert refused.value.code == "withdrawn_model"
    assert SOL not in refused.value.terminal_advice


def test_the_results_of_a_withdrawn_model_stay_and_it_cannot_be_run_again(version):
    add_run(version, SOL, "passed")
    withdraw()
    assert [entrant.name for entrant in version_scores.load_entrants(version)] == [SOL]
    with pytest.raises(Refusal, match="has been withdrawn"):
        orders.resolve_order(version, Order([SOL]))


def test_a_run_that_started_before_the_withdrawal_can_be_finished(version):
    add_run(version, SOL, "provider_error")
    withdraw()
    assert [setup.name for setup in orders.resolve_order(version, Order([SOL]))] == [SOL]


def test_quickstart_takes_another_model_in_place_of_a_withdrawn_one(version, people, capsys):
    provider_keys.add_key(people.owner, "openai", "made-up-key-0123456789")
    terminal = Terminal(as_json=False)
    assert choose_real_entrants(terminal, people.owner.workspace) == [SOL]
    withdraw()
    assert choose_real_entrants(terminal, people.owner.workspace) == ["codex:gpt-6-luna"]
    assert capsys.readouterr().out.startswith(f"{SOL} is no longer on offer")


def test_a_new_site_starts_with_valid_entries_and_a_route_that_does_not_train_on_prompts(db):
    entries = list(CatalogueEntry.objects.all())
    assert len(entries) == 17
    for entry in entries:
        entry.full_clean()
    assert CatalogueEntry.objects.get(model=DEEPSEEK).upstream == "fireworks"


def test_migrating_again_leaves_the_catalogue_as_staff_have_it(db):
    CatalogueEntry.objects.filter(model=DEEPSEEK).delete()
    shipped_models.fill_empty_catalogue()
    assert CatalogueEntry.objects.count() == 16


def deepseek_after_the_migration():
    ROUTE_MIGRATION.pin_to_fireworks(apps, None)
    return CatalogueEntry.objects.get(model=DEEPSEEK)


def test_deepseek_is_pinned_to_a_route_that_does_not_train_on_prompts(version):
    add_run(version, f"opencode:{DEEPSEEK}", "provider_error")
    entry = deepseek_after_the_migration()
    assert entry.upstream == "fireworks"
    assert entry.prices().input == "0.3"


@pytest.mark.parametrize("edit", [{"output_price": 1}, {"effort": "low"}, {"offer": "Our contract"}, {"clients": []}])
def test_an_entry_that_staff_have_edited_keeps_its_route(version, edit):
    CatalogueEntry.objects.filter(model=DEEPSEEK).update(**edit)
    assert deepseek_after_the_migration().upstream == "deepseek"


def test_a_route_that_has_results_is_kept_so_that_none_is_paid_for_again(version):
    add_run(version, f"opencode:{DEEPSEEK}", "failed")
    assert deepseek_after_the_migration().upstream == "deepseek"


def test_a_dated_slug_from_openrouter_is_no_irregularity(version):
    [setup] = resolver.resolve_setups(version, [f"opencode:{DEEPSEEK}"], None)
    traffic = Traffic(models=["deepseek/deepseek-v4.1-flash-20261017"])
    assert version_scores.find_irregularities(setup.facts, [traffic]) == ()


@pytest.mark.parametrize(
    ("asked", "answered", "is_same"),
    [
        ("gpt-5.5", "gpt-5.5-2026-04-23", True),
        ("anthropic/claude-haiku-4.5", "anthropic/claude-4.5-haiku-20251001", True),
        ("mistralai/devstral-2512", "mistralai/devstral-20251209", True),
        ("moonshotai/kimi-k2-0905", "moonshotai/kimi-k2-0905-20250904", True),
        ("openai/gpt-4o-2024-08-06", "openai/gpt-4o-20240806", True),
        (DEEPSEEK, "deepseek/deepseek-v4.1-flash-20260910", False),
        (DEEPSEEK, "deepseek/deepseek-v4.1-flash", False),
        (DEEPSEEK, "deepseek/deepseek-v4.1-pro-20261017", False),
        ("claude-opus-4-5", "claude-opus-5-4-20260101", False),
        ("gpt-5.5", "gpt-5.5-mini-2026-04-23", False),
        ("gpt-5.5", "other/gpt-5.5-2026-04-23", False),
    ],
)
def test_a_dated_name_is_the_same_model_only_if_its_words_and_its_date_agree(asked, answered, is_same):
    assert is_same_model(answered, asked) == is_same
