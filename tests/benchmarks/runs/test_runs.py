import json
import signal

import pytest

from benchmarks.runs.execution.patch_retention import reason_to_discard
from tests.support.cli import eventually, path_with

SOL = ("run", "calc", "--yes", "--entrant", "codex:gpt-6.2-sol")


def counts(report):
    return {
        each["name"]: (each["scheduled"], each["valid"], each["passed"], each["rank"]) for each in report["entrants"]
    }


def graded(cli):
    return cli.sql("SELECT count(*) FROM runs_attempt WHERE outcome != ''")[0][0]


def test_real_clients_run_in_two_arms_and_are_ranked(stages):
    report = stages("published").said["run"]
    rows = counts(report)
    assert (report["demo"], rows["nothing"]) == (True, (12, 12, 0, None))
    assert rows["claude-code:scripted-owl"][:2] == rows["codex:scripted-wren"][:2] == (12, 12)
    assert rows["claude-code:scripted-owl"][2] > rows["codex:scripted-wren"][2] > 0
    assert all(each["arms"]["a"] and each["arms"]["b"] for each in report["entrants"])


def test_nothing_starts_before_the_estimate_is_confirmed(at):
    cli = at("frozen")
    estimate = cli.json("run", "calc", "--entrant", "codex:gpt-5.5", "--repetitions", 4, "--limit", "$2", "--dry-run")[
        "estimate"
    ]
    assert (estimate["attempts"], estimate["most_microdollars"], estimate["missing_keys"]) == (
        16,
        32_000_000,
        ["OPENAI_API_KEY"],
    )
    assert cli.refusal("run", "calc", "--entrant", "reference")["code"] == "confirmation_required"
    assert cli.refusal(*SOL)["code"] == "no_key"
    assert "codex:gpt-6.2-sol?" in cli.refusal("run", "calc", "--entrant", "codex:gpt-62-sol")["next"]
    assert cli.refusal("run", "calc", "--entrant", "nothing", "--repetitions", 2)["code"] == "bad_repetitions"
    assert cli.refusal(*SOL, "codex:scripted-owl")["code"] == "mixed_demo"
    assert cli.sql("SELECT count(*) FROM runs_run") == [(0,)]


def test_a_run_survives_ctrl_c_and_goes_on_from_there(at):
    cli, command = at("frozen"), ("run", "calc", "--yes", "--entrant", "reference", "--entrant", "nothing")
    with cli.background(*command) as process:
        eventually(lambda: graded(cli) >= 3)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert cli.sql("SELECT DISTINCT state FROM runs_attempt ORDER BY 1") == [("done",), ("queued",)]
    assert {each["unranked"] for each in cli.json("report", "calc")["entrants"]} == {"control"}
    assert counts(cli.json(*command)) == {"reference": (12, 12, 12, None), "nothing": (12, 12, 0, None)}
    assert cli.sql("SELECT count(*) FROM runs_run") == [(1,)]


@pytest.mark.slow
def test_a_sandbox_that_never_starts_is_our_error_and_resuming_mends_it(at):
    cli, command = at("frozen"), ("run", "calc", "--yes", "--entrant", "reference")
    # It lets the probes through, and fails for the control's own command.
    with path_with("bwrap", 'case "$*" in *"git apply"*) exit 1;; esac; exec /usr/bin/bwrap "$@"') as path:
        broken = cli.json(*command, PATH=path)
    assert (broken["complete"], broken["entrants"][0]["infra_errors"], broken["entrants"][0]["valid"]) == (False, 12, 0)
    assert counts(cli.json(*command)) == {"reference": (12, 12, 12, None)}
    assert cli.sql("SELECT loss, count(*) FROM runs_try GROUP BY 1") == [("", 12), ("infra_error", 36)]


@pytest.mark.slow
def test_a_cancelled_run_is_disclosed_unranked_and_gives_its_credits_back_until_it_is_resumed(at):
    cli, command = at("frozen"), ("run", "calc", "--yes", "--json", "--entrant", "codex:scripted-wren")
    cli.env["FULLBENCH_ATTEMPT_CREDITS"] = "2"
    assert cli.refusal(*command)["code"] == "insufficient_credits"
    cli.grant(30)
    with cli.background(*command) as process:
        eventually(lambda: graded(cli) >= 1)
        [cancelled] = cli.json("cancel", "calc")["cancelled"]
        [row] = json.loads(process.stdout.read())["entrants"]
    assert (row["cancelled"], row["valid"], row["unranked"]) == (cancelled["attempts"], graded(cli), "unfinished")
    assert cli.json("credits")["balance"] == 30 - 2 * graded(cli)
    assert cli.refusal("cancel", "calc")["code"] == "nothing_to_cancel"
    [row] = cli.json(*command)["entrants"]
    assert (row["valid"], row["rank"], cli.json("credits")["balance"]) == (12, 1, 6)


def test_an_unranked_entrant_keeps_its_score_beside_the_reason(at):
    cli, owl = at("published"), "claude-code:scripted-owl"
    assert cli.refusal("unrank", "calc", owl, "--reason", "no")["code"] == "bad_reason"
    assert "codex:scripted-wren" in cli.refusal("unrank", "calc", "owl", "--undo")["next"]
    rows = {row["name"]: row for row in cli.json("unrank", "calc", owl, "--reason", "The wrong key.")["entrants"]}
    assert (rows[owl]["rank"], rows[owl]["all_tasks"]["score"] > 0, rows["codex:scripted-wren"]["rank"]) == (
        None,
        True,
        1,
    )
    assert "Unranked by the creator: The wrong key." in cli.run("report", "calc").stdout
    assert "Task by task, claude-code:scripted-owl against" in cli.run("unrank", "calc", owl, "--undo").stdout


def test_no_rerun_hides_an_earlier_result_or_its_own(at):
    cli, owl = at("published"), "claude-code:scripted-owl"
    run = ("run", "calc", "--yes", "--entrant", owl)
    assert cli.json(*run, "--dry-run")["estimate"]["reruns"] == [owl]
    cli.json("unrank", "calc", owl, "--reason", "It read the answers")
    # Later attempts count as graded at once.
    cli.sql(
        "CREATE TRIGGER quick AFTER INSERT ON runs_attempt BEGIN "
        "UPDATE runs_attempt SET state = 'done', outcome = 'failed' WHERE id = new.id; END"
    )
    assert "unranked by the creator: It read the answers)" in cli.run(*run).stdout
    said = cli.run(*run, "--limit", 1000).stdout
    assert (f"{owl} (run 2) against {owl} (run 3)" in said, "one of 2 setups" in said) == (True, True)
    cli.sql("UPDATE runs_attempt SET state = 'cancelled', outcome = '' WHERE id BETWEEN 46 AND 48")
    assert "A later run is unfinished: 0 passed of the 9 that were graded" in cli.run("report", "calc").stdout


def test_the_workspace_reads_each_attempt_and_its_patch_grades_the_same(at):
    cli = at("published")
    listed = cli.json("attempts", "calc")["attempts"]
    first = next(each for each in listed if each["outcome"] == "passed")
    assert (len(first["sha"]), first["sha"].startswith(first["task"])) == (40, True)
    said = " ".join(cli.run("attempts", "calc", first["id"]).stdout.split())
    assert (len(listed), "cache read" in said, "our own test, and is meant to fail" in said) == (36, True, True)
    assert "--try goes with --show" in cli.run("attempts", "calc", first["id"], "--try", 1, status=2).stderr
    assert "git apply" in cli.run("attempts", "calc", first["id"], "--show", "transcript").stdout
    assert cli.run("attempts", "calc", first["id"], "--show", "conversation").stdout.endswith("The agent:\n    Done.\n")
    patch = cli.run("attempts", "calc", first["id"], "--show", "patch").stdout
    assert cli.json("grade", "calc", first["task"], "--patch", "-", stdin=patch)["outcome"] == "passed"
    assert cli.refusal("attempts", "calc", first["id"], "--show", "log", "--try", 2)["code"] == "not_found"


@pytest.mark.parametrize(
    ("patch", "why"),
    [
        (b"+x = 'task-runner-with-a-long-name'\n", ""),
        (b"+key = sk-ant-" + b"a" * 30, "withheld"),
        (b"+the-token", "withheld"),
        (b"+" + b"x" * 2**20, "too_large"),
    ],
    ids=["plain", "key", "token", "huge"],
)
def test_which_patches_are_kept(patch, why):
    assert reason_to_discard(patch, ["the-token"]) == why
