"""Runs on a provider key, from the command line. The scripted provider stands at the operator's address for Anthropic."""

import signal
from pathlib import Path

import httpx
import pytest

from tests.benchmarks.runs.helpers import FIX_ADD, KEY, SONNET, is_probe, only_attempts, results_by_entrant
from tests.sandboxes.backends.test_contract import survivors
from tests.support.cli import eventually, first_json

pytestmark = pytest.mark.integration
PILOT = ("pilot", *SONNET[1:])


def files_with_the_key(cli):
    return [path for path in cli.data.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


def count_attempt_requests(provider):
    return sum(not is_probe(request) for request in provider.requests)


def store_the_key(cli):
    cli.json("key", "anthropic", stdin=cli.env.pop("ANTHROPIC_API_KEY"))


def test_a_stored_key_pays_within_a_budget_and_appears_nowhere(paid):
    cli, _ = paid
    del cli.env["ANTHROPIC_API_KEY"]
    storing = cli.run("key", "anthropic", stdin=KEY)
    assert "…6789" in storing.stdout

    paused = cli.json(*SONNET, "--budget", "0.25")
    assert paused["complete"] is False
    assert paused["entrants"][0]["unranked"] == "unfinished"
    all_tries = "SELECT microdollars FROM runs_try UNION ALL SELECT microdollars FROM runs_probetry"
    [(spent, highest)] = cli.sql(f"SELECT sum(microdollars), max(microdollars) FROM ({all_tries})")
    assert 250_000 - 2 * highest < spent <= 250_000 + highest

    rotating = cli.run("key", "--rotate")
    resuming = cli.run(*SONNET, "--budget", "25")
    assert results_by_entrant(cli.json("report", "calc")) == {
        "claude-code:claude-sonnet-5-5": {"scheduled": 12, "valid": 12, "passed": 6, "rank": 1}
    }
    assert "Not reached at the provider's own address" in resuming.stdout
    assert cli.sql("SELECT count(*) FROM runs_probetry WHERE loss = ''") == [(1,)]

    publish = ("publish", "calc", "--address", "calc", "--title", "Calc")
    refusal = cli.refusal(*publish)
    assert refusal["code"] == "below_minimums"
    assert "FULLBENCH_MINIMUM_TASKS=2" in refusal["next"]
    published = cli.json(*publish, FULLBENCH_MINIMUM_TASKS="2", FULLBENCH_MINIMUM_ENTRANTS="1")
    assert '"small_sample":true' in Path(published["snapshot"]).read_text()
    assert cli.json("verify", published["snapshot"])["ok"]

    paths = ("b/calc", "benchmarks/1", "admin/", "admin/workspaces/workspace/1/change/", "admin/credits/entry/")
    with cli.background("serve", "--port", 0, "--json") as server, httpx.Client(follow_redirects=True) as browser:
        site = first_json(server)
        for url in (site["sign_in"], *(f"{site['url'].rstrip('/')}/{path}" for path in paths)):
            response = browser.get(url)
            assert response.status_code == 200
            assert KEY not in response.text
    for command in (storing, rotating, resuming):
        assert KEY not in command.stdout + command.stderr
    assert files_with_the_key(cli) == []


def test_at_its_cost_limit_an_agent_is_stopped_and_graded_and_a_key_in_the_environment_is_stored_nowhere(paid):
    cli, provider = paid
    cli.script = ["sleep 20"]
    only_attempts(cli, 2)
    [row] = cli.json(*SONNET, "--limit", "0.001")["entrants"]
    assert row["valid"] == 12
    assert row["stopped_at_limit"] == 2
    assert count_attempt_requests(provider) == 2
    assert files_with_the_key(cli) == []


def test_a_rejected_key_costs_one_probe_and_no_credits_and_a_good_one_resumes_the_run(paid):
    cli, provider = paid
    cli.env["FULLBENCH_ATTEMPT_CREDITS"] = "1"
    cli.grant(12)
    provider.key = "another-key"
    [row] = cli.json(*SONNET)["entrants"]
    assert row["provider_errors"] == 12
    assert row["valid"] == 0
    assert row["all_tasks"] is None
    assert row["unranked"] == "unmeasured"
    assert cli.sql("SELECT DISTINCT error FROM runs_attempt") == [
        ("claude-code:claude-sonnet-5-5 did not qualify. Anthropic rejected the key in ANTHROPIC_API_KEY.",)
    ]
    assert cli.sql("SELECT count(*) FROM runs_try") == [(0,)]
    assert cli.sql("SELECT count(*) FROM runs_probetry") == [(1,)]
    assert cli.json("credits")["balance"] == 12

    cli.sql("UPDATE runs_attempt SET state = 'done', outcome = 'failed' WHERE id > 1")
    assert cli.json(*SONNET, ANTHROPIC_API_KEY="another-key")["entrants"][0]["passed"] == 1


@pytest.mark.slow
def test_a_model_that_edits_nothing_does_not_qualify(paid):
    cli, provider = paid
    provider.commands = []
    assert "did not qualify. The model answered, but edited no file." in cli.run(*SONNET).stdout
    assert cli.sql("SELECT count(*) FROM runs_try") == [(0,)]


@pytest.mark.parametrize(
    ("failure", "tries"),
    [
        (401, 1),
        (403, 1),
        *(pytest.param(failure, 3, marks=pytest.mark.slow) for failure in (500, 429, "stall", "cut")),
    ],
)
def test_a_provider_that_keeps_failing_gives_a_provider_error_and_every_try_is_kept(paid, failure, tries):
    cli, provider = paid
    provider.choose_failure = lambda request, turn: failure if turn and not is_probe(request) else None
    only_attempts(cli, 1)
    report = cli.json(*SONNET, FULLBENCH_PATIENCE_SECONDS="0", FULLBENCH_STALL_SECONDS="2")
    assert report["complete"] is False
    assert report["entrants"][0]["provider_errors"] == 1
    assert cli.sql("SELECT loss, microdollars > 0 FROM runs_try") == [("provider_error", 1)] * tries


@pytest.mark.slow
def test_attempts_that_a_cancellation_cut_off_are_disclosed_once_they_are_run_again(paid):
    cli, _ = paid
    cli.script = ["sleep 40"]
    only_attempts(cli, 1)
    with cli.background(*SONNET) as process:
        eventually(lambda: cli.sql("SELECT 1 FROM runs_try WHERE microdollars > 0"))
        cli.json("cancel", "calc")
        assert "started again" not in process.stdout.read()
    cli.script = [FIX_ADD]
    assert "1 attempt cut off and started again" in cli.run(*SONNET).stdout


def test_a_request_that_the_provider_refuses_is_graded_and_disclosed(paid):
    cli, provider = paid
    provider.choose_failure = lambda request, turn: 400 if turn and not is_probe(request) else None
    only_attempts(cli, 1)
    assert "1 ended on a request that the provider refused" in cli.run(*SONNET).stdout


@pytest.mark.slow
def test_ctrl_c_leaves_nothing_for_a_worker_to_spend_on_and_a_changed_order_says_that_it_starts_afresh(paid):
    cli, _ = paid
    cli.script = ["sleep 40"]
    store_the_key(cli)
    with cli.background(*SONNET) as process:
        eventually(lambda: cli.sql("SELECT 1 FROM runs_try"))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    assert cli.sql("SELECT DISTINCT state FROM runs_attempt") == [("paused",)]
    assert cli.json("key", "anthropic", "--limit", 5)["keys"][0]["limit_microdollars"] == 5 * 10**6
    assert "starts afresh. Run 1 is unfinished" in cli.run(*SONNET, "--dry-run").stdout
    assert "budget of over $5.00" in cli.refusal(*SONNET, "--budget", 4)["next"]
    cli.json("key", "anthropic", "--no-limit")
    assert cli.json(*SONNET, "--dry-run")["estimate"]["resumes"] == 1
    assert "sk-ant" not in cli.run("key", "anthropic", f"sk-ant-{KEY}", status=2).stderr


@pytest.mark.parametrize("command", [(*SONNET, "--pilot"), PILOT])
def test_a_dry_run_spends_nothing_even_on_a_pilot(paid, command):
    cli, provider = paid
    dry_run = cli.json(*command, "--dry-run")
    assert dry_run["pilot"]["most_microdollars"] == 20 * 10**6
    assert provider.requests == []
    assert cli.sql("SELECT count(*) FROM runs_probe") == [(0,)]


def test_a_pilot_comes_out_of_the_budget_and_the_estimate_follows_current_prices(paid):
    cli, _ = paid
    estimate = cli.json(*PILOT, "--budget", 9)["estimate"]
    [(spent,)] = cli.sql("SELECT sum(microdollars) FROM runs_probetry")
    assert estimate["most_microdollars"] == 9 * 10**6 - spent
    assert estimate["expected_microdollars"] == 6 * spent

    for kind in ("input", "cache_read", "cache_write", "output"):
        cli.sql(f"UPDATE runs_catalogueentry SET {kind}_price = 10 * {kind}_price")
    assert cli.json(*SONNET, "--dry-run")["estimate"]["expected_microdollars"] == pytest.approx(60 * spent, rel=0.01)


def test_a_right_fix_beside_a_huge_file_passes_and_its_patch_is_shown_as_too_large(paid):
    cli, _ = paid
    cli.script = [f"{FIX_ADD}; seq 400000 >deps.lock"]
    only_attempts(cli, 1)
    assert cli.json(*SONNET)["entrants"][0]["passed"] == 1
    assert "over 1 MiB" in cli.refusal("attempts", "calc", 1, "--show", "patch")["message"]


@pytest.mark.slow
def test_an_agent_that_outlives_its_time_is_graded_on_what_it_left_and_leaves_no_child(paid):
    cli, _ = paid
    cli.script = [f"{FIX_ADD}; setsid sleep 601.5 & tail -f /dev/null"]
    cli.sql("UPDATE runs_version SET agent_seconds = 12")
    only_attempts(cli, 1)
    [row] = cli.json(*SONNET)["entrants"]
    assert row["passed"] == 1
    assert row["stopped_at_limit"] == 1
    assert survivors("601.5") == []


def test_an_agent_that_kills_its_client_is_graded_on_what_it_left(paid):
    cli, provider = paid
    # The agent runs this inside its own sandbox.
    cli.script = [f"{FIX_ADD}; /usr/bin/pkill -9 -f ^.opt.client"]
    only_attempts(cli, 2)
    assert cli.json(*SONNET)["complete"]
    assert cli.sql("SELECT outcome, epoch FROM runs_attempt WHERE id <= 2") == [("passed", 1), ("failed", 1)]
    assert count_attempt_requests(provider) == 2


@pytest.mark.slow
def test_a_revoked_key_pauses_the_run_and_what_a_killed_worker_had_spent_still_counts(paid):
    cli, _ = paid
    cli.script = ["sleep 25"]
    cli.env["FULLBENCH_SLOTS"] = "1"
    store_the_key(cli)
    with cli.background(*SONNET) as process:
        eventually(lambda: cli.sql("SELECT 1 FROM runs_try WHERE microdollars > 0 AND loss = 'interrupted'"))
        process.kill()
    [(spent,)] = cli.sql("SELECT (SELECT sum(microdollars) FROM runs_try) + sum(microdollars) FROM runs_probetry")
    estimate = cli.json(*SONNET, "--budget", 1, "--dry-run")["estimate"]
    assert estimate["resumes"] == 1
    assert estimate["most_microdollars"] == 10**6 - spent

    assert cli.json("key", "anthropic", "--revoke")["keys"] == []
    with cli.background("worker"):
        eventually(lambda: cli.sql("SELECT 1 FROM runs_attempt WHERE state = 'paused' AND error LIKE '%no key%'"))
    assert cli.sql("SELECT count(*) FROM runs_try") == [(1,)]
