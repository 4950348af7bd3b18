"""Starting, pausing and resuming a version's run, and its estimate in each interface."""

from dataclasses import replace
from html import unescape

import pytest
from django.urls import reverse

from benchmarks.cli import run_options
from benchmarks.runs.launch import estimates, launcher
from benchmarks.runs.launch.version_plan import plan_run
from benchmarks.runs.models import Attempt
from fullbench.cli.terminal import Terminal
from fullbench.errors import Refusal
from fullbench.jobs import leases
from fullbench.jobs.kinds import JOB_KINDS
from tests.benchmarks.runs.helpers import DOLLAR, PAID_ORDER


def test_the_terminal_the_page_and_the_tool_show_the_same_estimate(owner, version, browse, call, capsys):
    run_options.show_dry_run(Terminal(as_json=False), owner, version, PAID_ORDER)
    url = reverse("start-run", args=[version.benchmark_id, version.number])
    page = browse("member").get(url, {"entrant": PAID_ORDER.entrants, "repetitions": 3})
    tool = call("estimate_public_benchmark_run", benchmark_id=version.benchmark_id, entrants=PAID_ORDER.entrants)
    sentences = estimates.describe_plan(plan_run(owner, version, PAID_ORDER))
    assert sentences[0] == "12 attempts (1 entrant × 2 tasks × 2 arms × 3 repetitions): codex:gpt-5.5."
    for text in (capsys.readouterr().out, unescape(page.text), tool["in_words"]):
        assert [sentence for sentence in sentences if sentence not in text] == []


def test_a_plan_that_was_read_before_another_start_resumes_that_run(owner, version):
    plan = plan_run(owner, version, PAID_ORDER)
    assert plan.resumable_run is None
    run = launcher.start_run(owner, version, PAID_ORDER)
    assert launcher.start_plan(owner, plan) == run


def test_the_attempts_of_a_paid_entrant_wait_for_its_probe(owner, version):
    run = launcher.start_run(owner, version, PAID_ORDER)
    assert leases.claim(JOB_KINDS[Attempt]) is None
    run.probes().update(state="done")
    assert leases.claim(JOB_KINDS[Attempt]).entrant.run == run


def test_a_paused_run_has_nothing_for_a_worker_until_it_is_resumed(owner, version):
    run = launcher.start_run(owner, version, PAID_ORDER)
    launcher.pause_run(owner, run)
    assert not run.attempts().due().exists()
    assert not run.probes().due().exists()
    assert launcher.start_run(owner, version, PAID_ORDER) == run
    assert run.attempts().due().count() == 12


def test_an_order_with_another_limit_says_that_it_starts_afresh(owner, version):
    run = launcher.start_run(owner, version, PAID_ORDER)
    [caution] = plan_run(owner, version, replace(PAID_ORDER, limit=5 * DOLLAR)).cautions()
    assert caution.startswith(f"This starts afresh. Run {run.number} is unfinished")


def test_a_budget_below_the_limit_of_one_attempt_is_refused(owner, version):
    order = replace(PAID_ORDER, limit=5 * DOLLAR, budget=4 * DOLLAR)
    with pytest.raises(Refusal, match=r"budget of over \$5.00"):
        plan_run(owner, version, order).require_affordable()
    with pytest.raises(Refusal, match=r"budget of over \$5.00"):
        launcher.start_run(owner, version, order)
