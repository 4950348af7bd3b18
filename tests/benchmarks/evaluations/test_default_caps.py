"""The default cost limit and budget of an evaluation, and the cells that they leave reusable."""

import pytest

from benchmarks.evaluations.plan_summaries import summarize_plan
from benchmarks.evaluations.planner import plan_evaluation
from benchmarks.runs.costs import budgets, caps
from benchmarks.runs.launch import launcher
from fullbench.jobs.kinds import Paused
from fullbench.util.values import digest_of
from tests.benchmarks.evaluations.helpers import start_evaluation
from tests.benchmarks.runs.helpers import DOLLAR, record_passed_try, remove_default_caps

PRICED = "attempts: 1\nblocks: {tool: codex, model: gpt-5.5}"
UNPRICED = PRICED.replace("gpt-5.5", "gpt-unlisted")


def test_an_evaluation_has_the_same_defaults_as_a_run(owner, private_benchmark):
    plan = plan_evaluation(owner, private_benchmark, "e", PRICED)
    summary = summarize_plan(plan)
    assert summary.most_microdollars == 40 * DOLLAR
    assert "$20.00 (the default)" in " ".join(summary.in_words)
    assert launcher.start_plan(owner, plan).budget_microdollars == 100 * DOLLAR


@pytest.mark.parametrize(
    ("text", "under_default", "over_default"),
    [
        (PRICED, {"microdollars": 19 * DOLLAR, "tokens": 10**9}, {"microdollars": 21 * DOLLAR}),
        (UNPRICED, {"microdollars": None, "tokens": 19_000_000}, {"microdollars": None, "tokens": 21_000_000}),
    ],
)
def test_cells_that_ran_with_no_limit_are_reused_if_they_stayed_under_the_default(
    owner, private_benchmark, text, under_default, over_default
):
    run = start_evaluation(owner, private_benchmark, text)
    remove_default_caps(run)
    first, second = run.attempts()
    record_passed_try(first, **under_default)
    record_passed_try(second, **over_default)
    assert plan_evaluation(owner, private_benchmark, "e", text).verdicts == {first.cell: first.pk}


def test_a_default_limit_is_no_part_of_the_identity_of_a_setup(owner, private_benchmark):
    [setup] = plan_evaluation(owner, private_benchmark, "e", PRICED).setups
    facts = setup.facts.as_json() | {"limit_microdollars": None}
    del facts["is_default_limit"], facts["name"], facts["steps"][0]["name"]
    assert setup.facts.identity == digest_of(facts)


def test_models_with_no_prices_have_a_budget_in_tokens_for_each_start(owner, private_benchmark):
    plan = plan_evaluation(owner, private_benchmark, "e", UNPRICED)
    assert "stopped and graded at 20,000,000 tokens" in " ".join(summarize_plan(plan).in_words)
    run = launcher.start_plan(owner, plan)
    first, second = run.attempts()
    record_passed_try(first, None, caps.BUDGET_TOKENS)
    with pytest.raises(Paused, match="200,000,000 tokens"), budgets.hold_share(second):
        pass

    assert start_evaluation(owner, private_benchmark, UNPRICED) == run
    with budgets.hold_share(run.attempts().get(pk=second.pk)) as allowance:
        assert allowance is None
    assert not second.tries.exists()
