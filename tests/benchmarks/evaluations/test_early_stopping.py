"""Evaluations that stop early, with the real queue, and verdicts that are handed to each attempt as it is claimed."""

import random

import pytest

from benchmarks.evaluations import plan_summaries, planner, run_records
from benchmarks.evaluations.run_records import RunRecord
from benchmarks.reports import comparison_report, report_files
from benchmarks.reports.evaluation_report import EvaluationReport
from benchmarks.reports.report_files import Section
from benchmarks.runs.execution import stages
from benchmarks.runs.launch import launcher
from benchmarks.runs.models import Attempt, Try
from benchmarks.runs.results.run_status import load_status
from fullbench.credits import ledger
from fullbench.jobs import leases
from fullbench.jobs.kinds import JOB_KINDS
from tests.benchmarks.evaluations.helpers import start_evaluation
from tests.support import worlds

TEXT = """attempts: 2
blocks:
  - {name: good, tool: codex, model: scripted-owl}
  - {name: other, tool: codex, model: scripted-wren}
"""


@pytest.fixture
def benchmark(owner, mirrors):
    world = worlds.build(owner, mirrors, "ours", private=True, commits=64, tasks=32, with_run=False)
    for task in world.tasks:
        task.spec.text = f"The statement of {task}"
        task.spec.save()
    return world.benchmark


def work(run, passes, at_once=1, seed=0, most=10**6):
    """Claims attempts some at a time and ends them in a random order. Returns the cells that were run."""
    chance = random.Random(seed)
    ran = []
    while len(ran) < most:
        claimed = list(filter(None, (leases.claim(JOB_KINDS[Attempt], run.attempts()) for _ in range(at_once))))
        if not claimed:
            break
        for attempt in chance.sample(claimed, len(claimed)):
            if stages.admit(attempt):
                name = attempt.entrant.setup.facts.name
                cost = 1000 if name == "good" else 2000
                try_ = Try.objects.create(
                    attempt=attempt,
                    epoch=attempt.epoch,
                    attestation={"checks": {}},
                    loss="",
                    microdollars=cost,
                    milliseconds=5,
                )
                outcome = "passed" if passes(name, int(attempt.task.ref, 16)) else "failed"
                Attempt.objects.filter(pk=attempt.pk).update(state="done", outcome=outcome, graded=try_, verdict={})
                ran.append(attempt.cell)
    return ran


def only_good(name, task):
    return name == "good"


def report(run):
    return EvaluationReport(run_records.build_record(run))


def test_it_stops_once_one_is_best_and_a_second_run_costs_nothing(owner, benchmark):
    run = start_evaluation(owner, benchmark, TEXT)
    assert len(work(run, only_good)) == 16
    assert load_status(run).state == "finished"
    found = report(run).as_json()
    assert (found["verdict"], found["best"], found["complete"], found["stopped_early"]) == (
        "best",
        ["good"],
        True,
        True,
    )
    assert found["conclusion"].startswith("good works best")
    assert "50% cheaper" in found["trade_off"]
    assert found["next_step"] == "Use good."
    assert planner.plan_evaluation(owner, benchmark, "e", TEXT).attempts_to_run == 0
    assert report(start_evaluation(owner, benchmark, TEXT)).conclusion == found["conclusion"]


def test_stop_early_false_runs_every_cell(owner, benchmark):
    assert len(work(start_evaluation(owner, benchmark, f"{TEXT}stop_early: false"), only_good)) == 128


def test_cells_that_are_not_needed_give_their_credits_back(owner, benchmark, settings):
    settings.ATTEMPT_CREDITS = 1
    owner.workspace.ledger.create(kind="grant", amount=1000)
    before = ledger.balance(owner.workspace)
    work(start_evaluation(owner, benchmark, TEXT), only_good)
    assert before - ledger.balance(owner.workspace) == 16


def test_a_run_that_is_stopped_and_resumed_reaches_the_same_answer_from_the_same_cells(owner, benchmark):
    def passes(name, task):
        return task % 7 < (6 if name == "good" else 3)

    run = start_evaluation(owner, benchmark, TEXT)
    cells, conclusion = set(work(run, passes)), report(run).conclusion
    assert 16 < len(cells) < 128
    run.attempts().update(graded=None)
    run.version.delete()
    ran = []
    for seed in range(100):
        run = start_evaluation(owner, benchmark, TEXT)
        ran += work(run, passes, at_once=5, seed=seed, most=7)
        if run.is_fully_graded():
            break
        launcher.cancel_run(owner, run)
    assert sorted(ran) == sorted(cells)
    assert report(run).conclusion == conclusion


def test_a_dropped_setup_is_ranked_last_and_equal_ones_are_the_same_within_the_margin(owner, benchmark):
    text = f"{TEXT}  - {{name: bad, tool: claude-code, model: scripted-wren}}\n  - tool: nothing\nmargin: 20%"
    run = start_evaluation(owner, benchmark, text)
    work(run, lambda name, task: name in ("good", "other"))
    found = report(run).as_json()
    assert found["conclusion"] == "good and other are the same, within 20 points."
    assert found["next_step"] == "Use good, which costs least."
    assert [(each["name"], each["rank"], each["dropped_early"]) for each in found["setups"][:3]] == [
        ("good", 1, False),
        ("other", 1, False),
        ("bad", 3, True),
    ]
    sent = RunRecord.model_validate_json(run_records.build_record(run).json_for_server())
    assert EvaluationReport(sent).as_json() == found


def test_an_unresolved_one_says_what_it_would_cost_to_find_out(owner, benchmark):
    run = start_evaluation(owner, benchmark, TEXT)
    work(run, lambda name, task: task % 5 != (name == "good"))
    found = report(run)
    assert found.answer.verdict == "unresolved"
    assert " tasks, for about $" in found.answer.next_step
    assert comparison_report.judge(Section.of(found))[0] == "unresolved"


def test_a_dry_run_says_what_can_be_seen(owner, benchmark):
    summary = plan_summaries.summarize_plan(planner.plan_evaluation(owner, benchmark, "e", TEXT))
    assert summary.detectable_difference == 23.2
    assert "With twice the tasks that is 16 points, and with twice the attempts 22." in " ".join(summary.in_words)


def test_a_setup_s_name_stays_text_in_the_report_s_files(owner, benchmark):
    run = start_evaluation(owner, benchmark, TEXT.replace("other", "'<b>|@team [x](//y)'"))
    work(run, only_good)
    sections = [Section.of(report(run))]
    markdown = report_files.write_markdown("Title", sections)
    assert "\\<b\\>\\|@\u2060team \\[x\\](//y)" in markdown
    assert "<b>" not in markdown
    assert "&lt;b&gt;|@team" in report_files.write_html("Title", sections)
