"""`fullbench models --update`."""

import json
from decimal import Decimal

import pytest

from benchmarks.runs.catalogue import CatalogueEntry
from benchmarks.runs.setups import catalogue_updates, model_sources
from fullbench.errors import Refusal

pytestmark = pytest.mark.django_db


def update(input_price, output_price, **more):
    cost = {"input": input_price, "output": output_price}
    models = {"claude-opus-5-5": {"cost": cost, **more}, "claude-new-9": {"cost": cost, "knowledge": "2026-09"}}
    updates = catalogue_updates.plan_updates(
        model_sources.parse_models_dev(json.dumps({"anthropic": {"models": models}}), "f")
    )
    catalogue_updates.apply_updates(updates)
    return {each.entry.model: each for each in updates}


def test_prices_change_and_what_staff_edited_is_kept_every_time():
    CatalogueEntry.objects.filter(model="claude-opus-5-5").update(output_price=19)
    assert update(4.5, 21)["claude-opus-5-5"].changed == {"input_price": ("4", "4.5")}
    assert update(5, 22)["claude-opus-5-5"].kept == {"output_price": ("19", "22")}
    entry = CatalogueEntry.objects.get(model="claude-opus-5-5")
    assert (entry.input_price, entry.output_price, entry.cache_read_price) == (5, 19, Decimal("0.2"))


def test_a_new_model_has_its_cutoff_s_source_and_is_not_offered_to_public_runs():
    assert update(1, 2)["claude-new-9"].is_new
    entry = CatalogueEntry.objects.get(model="claude-new-9")
    assert (entry.cutoff, entry.cutoff_source) == ("2026-09", model_sources.MODELS_DEV_URL)
    assert entry not in CatalogueEntry.objects.on_offer()


def test_a_shipped_model_that_an_older_site_lacks_is_added_and_offered():
    CatalogueEntry.objects.filter(provider="google").delete()
    update(4, 20)
    assert CatalogueEntry.objects.on_offer().filter(provider="google").exists()


def test_the_installed_prices_can_be_applied_and_then_change_nothing():
    catalogue_updates.apply_updates(catalogue_updates.plan_updates(model_sources.read_genai_prices()))
    assert CatalogueEntry.objects.get(model="gpt-5.4-pro").prices().long_after > 200_000
    assert catalogue_updates.plan_updates(model_sources.read_genai_prices()) == []


@pytest.mark.parametrize("text", ["", "[]", '{"anthropic": 1}', '{"other": {}}'])
def test_another_file_is_refused(text):
    with pytest.raises(Refusal, match="in the form of models"):
        model_sources.parse_models_dev(text, "f")
