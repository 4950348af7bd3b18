import os
import signal
import tempfile
from pathlib import Path

import pytest

from benchmarks.runs.keeping import why_not_kept
from sandboxes.scripted import provider as scripted
from tests.support.cli import eventually

KEY = "made-up-key-0123456789"
SOL = ("run", "calc", "--yes", "--entrant", "codex:gpt-6.2-sol")
FIX_ADD = "sed -i 's/a - b/a + b/' calc.py"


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


def test_a_key_from_the_environment_pays_within_a_budget_and_is_stored_nowhere(at):
    cli = at("frozen")
    with scripted.serving([FIX_ADD], KEY) as provider:
        cli.env |= {"OPENAI_API_KEY": f" {KEY}\n", "FULLBENCH_OPENAI_URL": f"{provider.origin}/v1"}
        paused = cli.json(*SOL, "--budget", "0.25")
        [(spent, dearest)] = cli.sql("SELECT sum(microdollars), max(microdollars) FROM runs_try")
        assert (paused["complete"], paused["entrants"][0]["unranked"]) == (False, "unfinished")
        assert 250_000 - 2 * dearest < spent <= 250_000
        report = cli.json(*SOL, "--budget", "25")
    assert (report["demo"], counts(report)) == (False, {"codex:gpt-6.2-sol": (12, 12, 6, 1)})
    assert "Not reached at the provider's own address" in cli.run("report", "calc").stdout
    assert [path for path in cli.data.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()] == []

    refusal = cli.refusal("publish", "calc", "--address", "calc", "--title", "Calc")
    assert (refusal["code"], "FULLBENCH_MINIMUM_TASKS=2" in refusal["next"]) == ("below_minimums", True)
    lowered = {"FULLBENCH_MINIMUM_TASKS": "2", "FULLBENCH_MINIMUM_ENTRANTS": "1"}
    published = cli.json("publish", "calc", "--address", "calc", "--title", "Calc", **lowered)
    assert '"small_sample":true' in Path(published["snapshot"]).read_text()


def test_at_its_spending_limit_an_agent_is_stopped_and_graded(at):
    cli = at("frozen")
    with scripted.serving(["sleep 20"], KEY) as provider:
        [row] = cli.json(*SOL, "--limit", "0.001", OPENAI_API_KEY=KEY, FULLBENCH_OPENAI_URL=provider.origin)["entrants"]
    assert (row["valid"], row["stopped_at_limit"], len(provider.requests)) == (12, 12, 12)


def test_a_rejected_key_is_a_provider_error_and_no_score(at):
    cli = at("frozen")
    with scripted.serving([], "another-key") as provider:
        command = ("run", "calc", "--yes", "--entrant", "claude-code:claude-sonnet-5-5")
        [row] = cli.json(*command, ANTHROPIC_API_KEY=KEY, FULLBENCH_ANTHROPIC_URL=provider.origin)["entrants"]
    assert (row["provider_errors"], row["valid"], row["all_tasks"], row["unranked"]) == (12, 0, None, "unmeasured")
    assert cli.sql("SELECT DISTINCT error FROM runs_attempt") == [("Anthropic rejected the key in ANTHROPIC_API_KEY.",)]
    assert cli.sql("SELECT count(*) FROM runs_try")[0][0] <= 2


def test_what_a_killed_worker_had_spent_still_counts(at):
    cli = at("frozen")
    with scripted.serving(["sleep 25"], KEY) as provider:
        cli.env |= {"OPENAI_API_KEY": KEY, "FULLBENCH_OPENAI_URL": provider.origin, "FULLBENCH_SLOTS": "1"}
        with cli.background(*SOL) as process:
            eventually(lambda: cli.sql("SELECT 1 FROM runs_try WHERE microdollars > 0 AND loss = 'interrupted'"))
            process.kill()
        estimate = cli.json(*SOL, "--budget", 1, "--dry-run")["estimate"]
    assert (estimate["resumes"], estimate["most_microdollars"] < 10**6) == (1, True)


def test_a_sandbox_that_never_starts_is_our_error_and_resuming_mends_it(at):
    cli, command = at("frozen"), ("run", "calc", "--yes", "--entrant", "reference")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chmod(folder, 0o755)
        # It lets the probes through, and fails for the control's own command.
        script = '#!/bin/sh\ncase "$*" in *"git apply"*) exit 1;; esac\nexec /usr/bin/bwrap "$@"\n'
        Path(folder, "bwrap").write_text(script)
        Path(folder, "bwrap").chmod(0o755)
        broken = cli.json(*command, PATH=f"{folder}:{os.environ['PATH']}")
    assert (broken["complete"], broken["entrants"][0]["infra_errors"], broken["entrants"][0]["valid"]) == (False, 12, 0)
    assert counts(cli.json(*command)) == {"reference": (12, 12, 12, None)}
    assert cli.sql("SELECT loss, count(*) FROM runs_try GROUP BY 1") == [("", 12), ("infra_error", 36)]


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
    assert why_not_kept(patch, ["the-token"]) == why
