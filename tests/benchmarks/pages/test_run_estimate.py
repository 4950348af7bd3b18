"""The page that starts a run starts only what its estimate showed."""

from benchmarks.runs.models import Run
from fullbench.credits import ledger
from fullbench.workspaces import provider_keys
from tests.benchmarks.pages.helpers import hidden_fields
from tests.support import worlds

CHOICES = {"entrant": [worlds.ENTRANTS[0], "nothing"], "repetitions": 3, "budget": "7"}


def test_a_budget_that_is_typed_after_the_estimate_needs_a_new_estimate(world, people, browse):
    provider_keys.add_key(people.owner, "anthropic", "made-up-key-0123456789")
    client = browse("primary_owner")
    url = world.urls["start-run"]
    refused = client.post(url, hidden_fields(client.get(url)) | CHOICES | {"do": "start"})
    assert Run.objects.count() == 1
    assert "$7.00" in refused.text

    client.post(url, hidden_fields(refused) | CHOICES | {"do": "start"})
    assert Run.objects.last().budget_microdollars == 7 * 10**6


def test_a_budget_below_the_cost_limit_gives_no_estimate(world, people, browse):
    provider_keys.add_key(people.owner, "anthropic", "made-up-key-0123456789")
    form = CHOICES | {"do": "update_estimate", "limit": "8"}
    page = browse("primary_owner").post(world.urls["start-run"], form, follow=True).context["page"]
    assert page.estimate is None
    assert "over $8.00" in page.choices.errors["budget"][0]


def test_a_run_starts_once_and_only_on_the_terms_that_were_shown(world, browse, settings):
    client = browse("primary_owner")
    url = f"{world.urls['version']}/run?entrant=nothing&repetitions=3"
    shown = hidden_fields(client.get(url))
    settings.ATTEMPT_CREDITS = 1
    refused = client.post(url, shown | {"do": "start"})
    assert "has changed since you saw it" in refused.text
    assert Run.objects.count() == 1

    run_url = f"{world.urls['version']}?run=2"
    for _ in range(2):
        assert client.post(url, hidden_fields(refused) | {"do": "start"}).url == run_url
    assert Run.objects.count() == 2
    assert ledger.balance(world.benchmark.workspace) == 12

    cancelled = client.post(run_url, {"do": "cancel", "row": 2}, follow=True)
    assert client.get(cancelled.context["resume_url"]).context["estimate"].resumes == 2
