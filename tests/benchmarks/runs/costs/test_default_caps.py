"""The default cost limit and budget of a version's run, which the estimate shows and the run keeps to."""

from dataclasses import replace

import pytest

from benchmarks.runs.catalogue import CatalogueEntry
from benchmarks.runs.costs import budgets, caps
from benchmarks.runs.launch import estimates, launcher, orders
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.launch.version_plan import plan_run
from fullbench.jobs.kinds import Paused
from fullbench.workspaces import provider_keys
from tests.benchmarks.runs.helpers import DOLLAR, PAID_ORDER, record_passed_try, remove_default_caps


def test_the_estimate_shows_both_defaults_and_the_run_has_them(owner, version):
    plan = plan_run(owner, version, PAID_ORDER)
    estimate = estimates.build_estimate(plan)
    text = " ".join(estimate.cost_in_words)
    assert estimate.most_microdollars == 100 * DOLLAR
    assert "stopped and graded at $20.00 (the default)" in text
    assert "pauses at $100.00 (the default)" in text
    run = launcher.start_run(owner, version, replace(PAID_ORDER, confirmed=plan.confirmation_digest()))
    assert run.budget_microdollars == 100 * DOLLAR
    assert run.entrants.get().setup.facts.limit_microdollars == 20 * DOLLAR


def test_a_chosen_limit_gets_a_budget_that_lets_every_attempt_reach_it(owner, version):
    run = launcher.start_run(owner, version, replace(PAID_ORDER, limit=30 * DOLLAR))
    assert run.budget_microdollars == 12 * 30 * DOLLAR + caps.PROBE_MICRODOLLARS


def test_a_budget_under_the_default_limit_is_shared_out(owner, version):
    run = launcher.start_run(owner, version, replace(PAID_ORDER, budget=5 * DOLLAR))
    with budgets.hold_share(run.attempts().first()) as allowance:
        assert allowance == 5 * DOLLAR


def test_every_slot_gets_a_share_although_the_budget_shrinks_meanwhile(owner, version, settings):
    settings.SLOTS = 8
    run = launcher.start_run(owner, version, PAID_ORDER)
    first, second, *others = run.attempts()
    record_passed_try(first, DOLLAR)
    run.attempts().filter(graded=None).update(state="running")
    shares = [budgets._reserve_share(attempt) for attempt in others[:7]]
    record_passed_try(second, DOLLAR)
    shares.append(budgets._reserve_share(others[7]))
    assert None not in shares
    assert sum(shares) <= 98 * DOLLAR


def test_the_default_budget_pauses_the_run(owner, version):
    run = launcher.start_run(owner, version, PAID_ORDER)
    attempts = list(run.attempts())
    for attempt in attempts[:6]:
        record_passed_try(attempt, 15 * DOLLAR)
    with pytest.raises(Paused), budgets.hold_share(attempts[6]):
        pass
    assert run.pause_reason() == budgets.BUDGET_SPENT


def test_an_attempt_that_outgrows_its_share_starts_again_while_the_budget_has_room(owner, version):
    run = launcher.start_run(owner, version, PAID_ORDER)
    attempt = run.attempts().first()
    try_ = attempt.tries.create(epoch=1, microdollars=3 * DOLLAR, stopped="spending", attestation={})
    with pytest.raises(budgets.ShareSpent):
        budgets.require_not_cut_off(attempt.entrant, try_, 3 * DOLLAR)
    assert run.pause_reason() == ""


def test_an_attempt_that_reaches_the_default_limit_is_graded(owner, version):
    attempt = launcher.start_run(owner, version, PAID_ORDER).attempts().first()
    with budgets.hold_share(attempt) as allowance:
        try_ = attempt.tries.create(epoch=1, microdollars=21 * DOLLAR, stopped="spending", attestation={})
        budgets.require_not_cut_off(attempt.entrant, try_, allowance)
    assert allowance == 20 * DOLLAR


def test_a_run_that_had_no_caps_is_resumed_and_gets_a_budget(owner, version):
    run = launcher.start_run(owner, version, PAID_ORDER)
    record_passed_try(run.attempts().first(), 7 * DOLLAR)
    remove_default_caps(run)
    resumed = launcher.start_run(owner, version, orders.order_to_resume(run))
    assert resumed == run
    assert resumed.budget_microdollars == 107 * DOLLAR


def test_a_public_model_with_no_prices_is_limited_in_tokens(owner, version):
    CatalogueEntry.objects.filter(model="gpt-5.5").update(input_price=None)
    assert launcher.start_run(owner, version, PAID_ORDER).entrants.get().setup.facts.limit_tokens == 20_000_000


def test_a_limit_on_a_key_never_lifts_the_default_budget_and_the_estimate_says_whose_it_is(owner, version):
    provider_keys.add_key(owner, "anthropic", "made-up-key-9876543210", 19 * DOLLAR)
    estimate = estimates.estimate_run(owner, version, Order(["claude-code:claude-sonnet-5-5"]))
    assert estimate.budget_microdollars == 100 * DOLLAR
    both = Order(["claude-code:claude-sonnet-5-5", "codex:gpt-5.5"], limit=50 * DOLLAR)
    text = " ".join(estimates.estimate_run(owner, version, both).cost_in_words)
    assert "$19.00 (the key's limit) for claude-code:claude-sonnet-5-5" in text
    assert "$50.00 for codex:gpt-5.5" in text
