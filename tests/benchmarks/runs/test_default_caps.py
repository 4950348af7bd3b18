"""With no limit and no budget given, both have defaults, which the estimate shows and the run keeps to."""

from dataclasses import replace

import pytest

from benchmarks.evaluations import actions, planner
from benchmarks.runs.catalogue import CatalogueEntry
from benchmarks.runs.costs import budgets, caps
from benchmarks.runs.launch import estimates, launcher, orders, pilots
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Setup, Try
from fullbench.errors import Refusal
from fullbench.jobs.kinds import Paused
from fullbench.util.values import digest_of
from fullbench.workspaces import provider_keys
from sandboxes.gateway.traffic import Traffic
from sandboxes.providers.pricing import Usage
from tests.support import worlds

DOLLAR = 10**6
SOL = Order(["codex:gpt-5.5"])
PRICED = "attempts: 1\nblocks: {tool: codex, model: gpt-5.5}"
UNPRICED = PRICED.replace("gpt-5.5", "gpt-unlisted")


@pytest.fixture
def owner(people, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    provider_keys.add_key(people.primary_owner, "openai", "made-up-key-0123456789")
    return people.primary_owner


@pytest.fixture
def version(owner, mirrors):
    return worlds.build(owner, mirrors).version


@pytest.fixture
def ours(owner, mirrors):
    world = worlds.build(owner, mirrors, "ours", private=True)
    world.task.spec.text = "Another statement, so that the two tasks differ"
    world.task.spec.save()
    return world.benchmark


def finish(attempt, microdollars, tokens=0, **fields):
    """Records a graded try of that cost."""
    traffic = Traffic(usage=Usage(input=tokens), microdollars=microdollars).as_json()
    fields = {"loss": "", "attestation": {"checks": {}}, "epoch": 1, "traffic": traffic, **fields}
    attempt.graded = attempt.tries.create(microdollars=microdollars, **fields)
    attempt.state, attempt.outcome = "done", "passed"
    attempt.save()
    return attempt.graded


def as_before_there_were_defaults(run):
    """Takes the default limit and budget off a run."""
    run.budget_microdollars = None
    run.save()
    for entrant in run.entrants.all():
        data = entrant.setup.data | {"limit_microdollars": None}
        data.pop("is_default_limit", None)
        data.pop("limit_tokens", None)
        Setup.objects.filter(pk=entrant.setup_id).update(data=data, digest=digest_of(data))


def test_the_estimate_shows_both_defaults_and_the_run_has_them(owner, version):
    estimate = estimates.estimate_run(owner, version, SOL)
    words = " ".join(estimate.cost_in_words)
    assert estimate.most_microdollars == 100 * DOLLAR
    assert "stopped and graded at $20.00 (the default)" in words
    assert "pauses at $100.00 (the default)" in words
    run = launcher.start_run(owner, version, replace(SOL, confirmed=estimate.terms))
    assert run.budget_microdollars == 100 * DOLLAR
    assert run.entrants.get().setup.facts.limit_microdollars == 20 * DOLLAR


def test_a_chosen_limit_gets_a_budget_that_lets_every_attempt_reach_it(owner, version):
    run = launcher.start_run(owner, version, replace(SOL, limit=30 * DOLLAR))
    assert run.budget_microdollars == 12 * 30 * DOLLAR + caps.PROBE_MICRODOLLARS


def test_a_budget_under_the_default_limit_is_shared_out(owner, version):
    run = launcher.start_run(owner, version, replace(SOL, budget=5 * DOLLAR))
    with budgets.hold_share(run.attempts().first()) as allowance:
        assert allowance == 5 * DOLLAR


def test_the_default_budget_pauses_the_run(owner, version):
    run = launcher.start_run(owner, version, SOL)
    attempts = list(run.attempts())
    for attempt in attempts[:6]:
        finish(attempt, 15 * DOLLAR)
    with pytest.raises(Paused), budgets.hold_share(attempts[6]):
        pass
    assert run.pause_reason() == budgets.BUDGET_SPENT


def test_an_attempt_that_outgrows_its_share_starts_again_while_the_budget_has_room(owner, version):
    run = launcher.start_run(owner, version, SOL)
    attempt = run.attempts().first()
    go = attempt.tries.create(epoch=1, microdollars=3 * DOLLAR, stopped="spending", attestation={})
    with pytest.raises(budgets.ShareSpent):
        budgets.require_not_cut_off(attempt.entrant, go, 3 * DOLLAR)
    assert run.pause_reason() == ""


def test_an_attempt_that_reaches_the_default_limit_is_graded(owner, version):
    attempt = launcher.start_run(owner, version, SOL).attempts().first()
    with budgets.hold_share(attempt) as allowance:
        go = attempt.tries.create(epoch=1, microdollars=21 * DOLLAR, stopped="spending", attestation={})
        budgets.require_not_cut_off(attempt.entrant, go, allowance)
    assert allowance == 20 * DOLLAR


def test_a_run_that_had_no_caps_goes_on_and_gets_a_budget(owner, version):
    run = launcher.start_run(owner, version, SOL)
    finish(run.attempts().first(), 7 * DOLLAR)
    as_before_there_were_defaults(run)
    resumed = launcher.start_run(owner, version, orders.order_to_resume(run))
    assert resumed == run
    assert resumed.budget_microdollars == 107 * DOLLAR


def test_a_pilot_counts_against_the_budget_of_the_run_that_follows_and_of_no_other(owner, version):
    order = replace(SOL, budget=10 * DOLLAR)
    finished, waiting = pilots.start_pilot(owner, version, order)
    finished.tries.create(epoch=1, microdollars=DOLLAR, loss="provider_error")
    assert estimates.estimate_run(owner, version, order).most_microdollars == 9 * DOLLAR
    run = launcher.start_run(owner, version, order)
    waiting.refresh_from_db()
    assert run.spent() == DOLLAR
    assert waiting.state == "cancelled"
    assert launcher.start_run(owner, version, Order(["codex:gpt-6.2-sol"])).spent() == 0


def test_pilots_that_fail_again_and_again_cannot_pass_the_budget(owner, version):
    order = replace(SOL, budget=8 * DOLLAR)
    for _ in range(4):
        for pilot in pilots.start_pilot(owner, version, order):
            pilot.tries.create(epoch=1, microdollars=pilot.cap_microdollars, loss="provider_error")
        pilots.pilot_probes(version).update(state="failed")
    with pytest.raises(Refusal, match="no room for a pilot"):
        pilots.start_pilot(owner, version, order)


def test_a_public_model_with_no_prices_is_limited_in_tokens(owner, version):
    CatalogueEntry.objects.filter(model="gpt-5.5").update(input_price=None)
    assert launcher.start_run(owner, version, SOL).entrants.get().setup.facts.limit_tokens == 20_000_000


def test_an_evaluation_has_the_same_defaults(owner, ours):
    plan = planner.plan_evaluation(owner, ours, "e", PRICED)
    assert plan.summary().most_microdollars == 40 * DOLLAR
    assert "$20.00 (the default)" in " ".join(plan.summary().in_words)
    assert actions.start_evaluation(owner, plan).budget_microdollars == 100 * DOLLAR


@pytest.mark.parametrize(
    ("text", "cheap", "dear"),
    [(PRICED, (19 * DOLLAR, 10**9), (21 * DOLLAR, 0)), (UNPRICED, (None, 19_000_000), (None, 21_000_000))],
)
def test_cells_that_ran_with_no_limit_are_reused_if_they_stayed_under_the_default(owner, ours, text, cheap, dear):
    run = actions.start_evaluation(owner, planner.plan_evaluation(owner, ours, "e", text))
    as_before_there_were_defaults(run)
    first, second = run.attempts()
    finish(first, *cheap)
    finish(second, *dear)
    assert planner.plan_evaluation(owner, ours, "e", text).verdicts == {first.cell: first.pk}


def test_a_default_limit_is_no_part_of_a_setup_s_identity(owner, ours):
    [contender] = planner.plan_evaluation(owner, ours, "e", PRICED).setups
    stored = contender.facts.as_json() | {"limit_microdollars": None}
    del stored["is_default_limit"], stored["name"], stored["steps"][0]["name"]
    assert contender.facts.identity == digest_of(stored)


def test_models_with_no_prices_have_a_budget_in_tokens_for_each_start(owner, ours):
    plan = planner.plan_evaluation(owner, ours, "e", UNPRICED)
    assert "stopped and graded at 20,000,000 tokens" in " ".join(plan.summary().in_words)
    run = actions.start_evaluation(owner, plan)
    first, second = run.attempts()
    finish(first, None, caps.BUDGET_TOKENS)
    with pytest.raises(Paused, match="200,000,000 tokens"), budgets.hold_share(second):
        pass
    assert actions.start_evaluation(owner, planner.plan_evaluation(owner, ours, "e", UNPRICED)) == run
    with budgets.hold_share(run.attempts().get(pk=second.pk)) as allowance:
        assert allowance is None
    assert Try.objects.filter(attempt=second).count() == 0


def test_a_limit_on_a_key_never_lifts_the_default_budget_and_the_estimate_says_whose_it_is(owner, version):
    provider_keys.add_key(owner, "anthropic", "made-up-key-9876543210", 19 * DOLLAR)
    estimate = estimates.estimate_run(owner, version, Order(["claude-code:claude-sonnet-5-5"]))
    assert estimate.budget_microdollars == 100 * DOLLAR
    both = Order(["claude-code:claude-sonnet-5-5", "codex:gpt-5.5"], limit=50 * DOLLAR)
    words = " ".join(estimates.estimate_run(owner, version, both).cost_in_words)
    assert "$19.00 (the key's limit) for claude-code:claude-sonnet-5-5" in words
    assert "$50.00 for codex:gpt-5.5" in words
