"""Runs of the controls and the scripted models, from the command line."""

import json
import signal

import pytest

from tests.benchmarks.runs.helpers import results_by_entrant
from tests.support.cli import eventually, path_with

pytestmark = pytest.mark.integration
OWL = "claude-code:scripted-owl"
WREN = "codex:scripted-wren"
RUN_PAID = ("run", "calc", "--yes", "--entrant", "codex:gpt-6.2-sol")
ALL_PASSED = {"scheduled": 12, "valid": 12, "passed": 12, "rank": None}
NONE_PASSED = ALL_PASSED | {"passed": 0}


def count_ended(cli):
    [(count,)] = cli.sql("SELECT count(*) FROM runs_attempt WHERE outcome != ''")
    return count


def test_real_clients_run_in_two_arms_and_are_ranked(stages):
    report = stages("published").said["run"]
    results = results_by_entrant(report)
    assert report["demo"] is True
    assert results["nothing"] == NONE_PASSED
    for name in (OWL, WREN):
        assert results[name]["scheduled"] == 12
        assert results[name]["valid"] == 12
    assert results[OWL]["passed"] > results[WREN]["passed"] > 0
    for row in report["entrants"]:
        assert row["arms"]["a"]
        assert row["arms"]["b"]


def test_nothing_starts_before_the_estimate_is_confirmed(at):
    cli = at("frozen")
    dry_run = cli.json("run", "calc", "--entrant", "codex:gpt-5.5", "--repetitions", 4, "--limit", "$2", "--dry-run")
    assert dry_run["estimate"]["attempts"] == 16
    assert dry_run["estimate"]["most_microdollars"] == 32_000_000
    assert dry_run["estimate"]["missing_keys"] == ["OPENAI_API_KEY"]
    assert cli.refusal("run", "calc", "--entrant", "reference")["code"] == "confirmation_required"
    assert cli.refusal(*RUN_PAID)["code"] == "no_key"
    assert "codex:gpt-6.2-sol?" in cli.refusal("run", "calc", "--entrant", "codex:gpt-62-sol")["next"]
    assert cli.refusal("run", "calc", "--entrant", "nothing", "--repetitions", 11)["code"] == "bad_repetitions"
    assert cli.refusal(*RUN_PAID, "codex:scripted-owl")["code"] == "mixed_demo"
    assert cli.sql("SELECT count(*) FROM runs_run") == [(0,)]


def test_a_run_survives_ctrl_c_and_goes_on_from_there(at):
    cli = at("frozen")
    command = ("run", "calc", "--yes", "--entrant", "reference", "--entrant", "nothing")
    with cli.background(*command) as process:
        eventually(lambda: count_ended(cli) >= 3)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert cli.sql("SELECT DISTINCT state FROM runs_attempt ORDER BY 1") == [("done",), ("queued",)]
    assert {row["unranked"] for row in cli.json("report", "calc")["entrants"]} == {"control"}
    assert results_by_entrant(cli.json(*command)) == {"reference": ALL_PASSED, "nothing": NONE_PASSED}
    assert cli.sql("SELECT count(*) FROM runs_run") == [(1,)]


@pytest.mark.slow
def test_a_sandbox_that_never_starts_is_our_error_and_resuming_fixes_it(at):
    cli = at("frozen")
    command = ("run", "calc", "--yes", "--entrant", "reference")
    # It lets the sandbox's own checks through, and fails for the control's command.
    with path_with("bwrap", 'case "$*" in *"git apply"*) exit 1;; esac; exec /usr/bin/bwrap "$@"') as path:
        broken = cli.json(*command, PATH=path)
    assert broken["complete"] is False
    assert broken["entrants"][0]["infra_errors"] == 12
    assert broken["entrants"][0]["valid"] == 0
    assert results_by_entrant(cli.json(*command)) == {"reference": ALL_PASSED}
    assert cli.sql("SELECT loss, count(*) FROM runs_try GROUP BY 1") == [("", 12), ("infra_error", 36)]


@pytest.mark.slow
def test_a_cancelled_run_is_shown_unranked_and_gives_its_credits_back_until_it_is_resumed(at):
    cli = at("frozen")
    command = ("run", "calc", "--yes", "--json", "--entrant", WREN)
    cli.env["FULLBENCH_ATTEMPT_CREDITS"] = "2"
    assert cli.refusal(*command)["code"] == "insufficient_credits"
    cli.grant(30)
    with cli.background(*command) as process:
        eventually(lambda: count_ended(cli) >= 1)
        [cancelled] = cli.json("cancel", "calc")["cancelled"]
        [row] = json.loads(process.stdout.read())["entrants"]
    assert row["cancelled"] == cancelled["attempts"]
    assert row["valid"] == count_ended(cli)
    assert row["unranked"] == "unfinished"
    assert cli.json("credits")["balance"] == 30 - 2 * count_ended(cli)
    assert cli.refusal("cancel", "calc")["code"] == "nothing_to_cancel"

    [row] = cli.json(*command)["entrants"]
    assert row["valid"] == 12
    assert row["rank"] == 1
    assert cli.json("credits")["balance"] == 6


def test_an_unranked_entrant_keeps_its_score_beside_the_reason(at):
    cli = at("published")
    assert cli.refusal("unrank", "calc", OWL, "--reason", "no")["code"] == "bad_reason"
    assert WREN in cli.refusal("unrank", "calc", "owl", "--undo")["next"]
    rows = {row["name"]: row for row in cli.json("unrank", "calc", OWL, "--reason", "The wrong key.")["entrants"]}
    assert rows[OWL]["rank"] is None
    assert rows[OWL]["all_tasks"]["score"] > 0
    assert rows[WREN]["rank"] == 1
    assert "Unranked by the creator: The wrong key." in cli.run("report", "calc").stdout
    assert f"Task by task, {OWL} against" in cli.run("unrank", "calc", OWL, "--undo").stdout


def test_no_rerun_hides_an_earlier_result_or_its_own(at):
    cli = at("published")
    command = ("run", "calc", "--yes", "--entrant", OWL)
    assert cli.json(*command, "--dry-run")["estimate"]["reruns"] == [OWL]
    cli.json("unrank", "calc", OWL, "--reason", "It read the answers")
    # Later attempts count as graded at once.
    cli.sql(
        "CREATE TRIGGER quick AFTER INSERT ON runs_attempt BEGIN "
        "UPDATE runs_attempt SET state = 'done', outcome = 'failed' WHERE id = new.id; END"
    )
    assert "unranked by the creator: It read the answers)" in cli.run(*command).stdout
    output = cli.run(*command, "--limit", 1000).stdout
    assert f"{OWL} (run 2) against {OWL} (run 3)" in output
    assert "one of 2 setups" in output
    cli.sql("UPDATE runs_attempt SET state = 'cancelled', outcome = '' WHERE id BETWEEN 46 AND 48")
    assert "A later run is unfinished: 0 passed of the 9 that were graded" in cli.run("report", "calc").stdout


def test_the_workspace_reads_each_attempt_and_its_patch_grades_the_same(at):
    cli = at("published")
    attempts = cli.json("attempts", "calc")["attempts"]
    assert len(attempts) == 36
    passed = next(attempt for attempt in attempts if attempt["outcome"] == "passed")
    assert len(passed["sha"]) == 40
    assert passed["sha"].startswith(passed["task"])

    show = ("attempts", "calc", passed["id"])
    output = " ".join(cli.run(*show).stdout.split())
    assert "cache read" in output
    assert "our own test, and is meant to fail" in output
    assert "--try goes with --show" in cli.run(*show, "--try", 1, status=2).stderr
    assert "git apply" in cli.run(*show, "--show", "transcript").stdout
    assert cli.run(*show, "--show", "conversation").stdout.endswith("The agent:\n    Done.\n")
    patch = cli.run(*show, "--show", "patch").stdout
    assert cli.json("grade", "calc", passed["task"], "--patch", "-", stdin=patch)["outcome"] == "passed"
    assert cli.refusal(*show, "--show", "log", "--try", 2)["code"] == "not_found"
