"""Two runs that have the same cell both finish, and the cell runs once."""

import pytest

from benchmarks.evaluations import planner
from benchmarks.runs.execution import attempt_job, shared_cells
from benchmarks.runs.launch import launcher
from benchmarks.runs.models import Attempt, Try
from benchmarks.tasks.grading.grader import Verdict
from fullbench.credits import ledger
from fullbench.jobs import leases
from fullbench.jobs.kinds import JOB_KINDS
from tests.benchmarks.evaluations.helpers import start_evaluation

TEXT = "attempts: {}\nblocks: {{tool: codex, model: scripted-owl}}"


@pytest.fixture
def runs(owner, private_benchmark, settings):
    """Two runs: one of two cells, and one of those and two more. Each attempt takes one of ten credits."""
    settings.ATTEMPT_CREDITS = 1
    owner.workspace.ledger.create(kind="grant", amount=10 - ledger.balance(owner.workspace))
    first = start_evaluation(owner, private_benchmark, TEXT.format(1), name="first")
    plan = planner.plan_evaluation(owner, private_benchmark, "second", TEXT.format(2))
    assert f"Run {first.number} is unfinished, and has 2 cells of these" in plan.cautions()[0]
    return first, launcher.start_plan(owner, plan)


def claim(run):
    return leases.claim(JOB_KINDS[Attempt], run.attempts())


def grade(attempt):
    run = attempt.entrant.run
    run.attempts().filter(pk=attempt.pk).update(state="done")
    try_ = attempt.tries.create(epoch=attempt.epoch, attestation={})
    attempt_job.record_verdict(attempt, try_, Verdict(outcome="passed"))


def test_both_runs_finish_and_each_cell_is_run_and_charged_once(owner, runs):
    first, second = runs
    for run in (second, first):
        while attempt := claim(run):
            if shared_cells.claim_cell(attempt):
                grade(attempt)
    assert first.is_fully_graded()
    assert second.is_fully_graded()
    assert Try.objects.exclude(attempt__cell="").count() == 4
    assert ledger.balance(owner.workspace) == 10 - 4


def test_an_attempt_waits_while_another_run_works_on_its_cell_and_then_has_its_verdict(runs):
    first, second = runs
    working = claim(first)
    assert shared_cells.claim_cell(working)
    waiting = claim(second)
    assert not shared_cells.claim_cell(waiting)
    grade(working)
    waiting.refresh_from_db()
    assert waiting.reused == working
    assert waiting.outcome == "passed"


def test_of_two_attempts_that_are_claimed_at_once_only_one_runs_the_cell(runs):
    claimed = [claim(run) for run in runs]
    assert [shared_cells.claim_cell(attempt) for attempt in claimed] == [False, True]


def test_an_attempt_whose_cell_was_graded_while_it_was_being_claimed_reuses_the_verdict(runs):
    working, late = (claim(run) for run in runs)
    grade(working)
    assert not shared_cells.claim_cell(late)
    assert Attempt.objects.get(pk=late.pk).reused == working


def test_cancelling_one_run_leaves_the_other_to_run_the_cell(owner, runs):
    first, second = runs
    assert shared_cells.claim_cell(claim(first))
    launcher.cancel_run(owner, first)
    assert shared_cells.claim_cell(claim(second))
