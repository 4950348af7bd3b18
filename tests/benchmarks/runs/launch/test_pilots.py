"""A pilot's confirmation, its cap, and the budget that covers it."""

from dataclasses import replace

import pytest
from django.urls import reverse

from benchmarks.runs.costs import budgets
from benchmarks.runs.launch import estimates, launcher, pilots
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.launch.version_plan import plan_run
from fullbench.errors import Refusal
from tests.benchmarks.runs.helpers import DOLLAR, PAID_ORDER


def test_a_pilot_counts_against_the_budget_of_the_run_that_follows_and_of_no_other(owner, version):
    order = replace(PAID_ORDER, budget=10 * DOLLAR)
    tried, waiting = pilots.start_pilot(owner, version, order)
    tried.tries.create(epoch=1, microdollars=DOLLAR, loss="provider_error")
    assert estimates.estimate_run(owner, version, order).most_microdollars == 9 * DOLLAR
    run = launcher.start_run(owner, version, order)
    waiting.refresh_from_db()
    assert run.spent() == DOLLAR
    assert waiting.state == "cancelled"
    assert launcher.start_run(owner, version, Order(["codex:gpt-6.2-sol"])).spent() == 0


def test_pilots_that_fail_again_and_again_cannot_pass_the_budget(owner, version):
    order = replace(PAID_ORDER, budget=8 * DOLLAR)
    for _ in range(4):
        for probe in pilots.start_pilot(owner, version, order):
            probe.tries.create(epoch=1, microdollars=probe.cap_microdollars, loss="provider_error")
        pilots.pilot_probes(version).update(state="failed")
    with pytest.raises(Refusal, match="no room for a pilot"):
        pilots.start_pilot(owner, version, order)


def test_the_cap_of_a_pilot_covers_its_lost_tries_too(owner, version):
    probe = pilots.start_pilot(owner, version, PAID_ORDER).first()
    probe.cap_microdollars = 9
    probe.tries.create(epoch=1, microdollars=5, loss="provider_error")
    assert budgets.pilot_allowance(probe) == 4
    probe.tries.create(epoch=2, microdollars=4, loss="provider_error")
    with pytest.raises(Refusal, match="spent all that it may"):
        budgets.pilot_allowance(probe)


def test_the_estimate_of_the_run_does_not_confirm_its_pilot(owner, version):
    run_digest = plan_run(owner, version, PAID_ORDER).confirmation_digest()
    with pytest.raises(Refusal) as refused:
        pilots.start_pilot(owner, version, replace(PAID_ORDER, confirmed=run_digest))
    assert refused.value.code == "estimate_changed"


def test_entrants_whose_cost_is_known_get_no_pilot(owner, version):
    with pytest.raises(Refusal) as refused:
        pilots.start_pilot(owner, version, Order(["codex:gpt-6.2-sol", "nothing"]))
    assert refused.value.code == "no_pilot"


def test_the_page_starts_a_pilot_only_on_the_estimate_that_it_showed(owner, version, browse):
    browser = browse("primary_owner")
    url = reverse("start-run", args=[version.benchmark_id, version.number])
    choices = {"entrant": "codex:gpt-5.5", "repetitions": 3}
    digest = pilots.plan_pilot(owner, version, PAID_ORDER).confirmation_digest()
    assert f'name="pilot_terms" value="{digest}"' in browser.get(url, choices).text

    form = choices | {"do": "pilot", "pilot_terms": digest}
    assert "has changed since you saw it" in browser.post(url, form | {"budget": "8"}).text
    assert not pilots.pilot_probes(version).exists()
    browser.post(url, form)
    assert pilots.pilot_probes(version).count() == 2
