"""From `init` in a checkout to a report, with the real clients against the scripted provider."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from sandboxes.scripted import provider as scripted
from tests.support import calc, peers
from tests.support.cli import Cli, first_json
from tests.support.repos import Repo

KEY = "made-up-key-0123456789"
FIX = "sed -i 's/a - b/a + b/' calc.py"
MATRIX = """attempts: 1
limit: 5
blocks:
  - tool: claude-code
    model: claude-sonnet-5-5
    effort: [low, high]
  - tool: codex
    model: gpt-6.2-sol
    effort: [low, high]
    options: {model_verbosity: low}
  - name: relay
    steps:
      - {name: plan, tool: claude-code, model: claude-opus-5-5, prompt: "PLAN for {{task}}"}
      - {name: build, tool: codex, model: gpt-6.2-sol, prompt: "BUILD on <{{previous}}>"}
      - {name: review, tool: claude-code, model: eu.anthropic.claude-sonnet-5-5, region: eu-west-1, prices: {input: 1, output: 1}, prompt: REVIEW}
"""


def script(request):
    """Returns what the scripted model does. High effort fixes the sum, and a pipeline needs all three steps to fix it."""
    steps = {"PLAN for": f'echo "{FIX}" >plan', "BUILD on <Done.>": "mv plan built", "REVIEW": "sh built"}
    request_text = str(request)
    if "PROBE.txt that" in request_text:
        return ["echo ready >PROBE.txt"]
    for phrase, command in steps.items():
        if phrase in request_text:
            return [command]
    return [FIX if "effort': 'high'" in request_text else "true"]


class InCheckout(Cli):
    def options(self, **env):
        return super().options(**env) | {"cwd": self.mirrors / "acme/calc/tests"}


@pytest.fixture
def cli(once, stages):
    """A validated checkout. Tests share it, since its path identifies it, and each copies its own data folder."""

    def validated(folder):
        shutil.copytree(stages("installed").data, folder / "data")
        commits = calc.make(folder)
        cli = InCheckout(folder / "data", folder)
        Repo.existing(folder / "acme/calc").git(
            "remote", "add", "origin", "https://me:secret@git.example.org/acme/calc.git"
        )
        assert [path.rpartition("/")[2] for path in cli.json("init")["written"]] == ["benchmark.yaml", "first.yaml"]
        settings = (folder / "acme/calc/.fullbench/benchmark.yaml").read_text()
        assert "url: https://git.example.org/acme/calc\n" in settings
        assert "secret" not in settings
        assert cli.json("mine", "--since", "2026-01-01")["private"]
        assert cli.refusal("evaluate", "--yes")["code"] == "no_tasks"
        assert [task["state"] for task in cli.json("validate")["tasks"]] == ["valid", "valid"]
        return commits

    folder, commits = once("checkout", validated)

    def copy(tmp_path):
        shutil.copytree(folder / "data", tmp_path / "data")
        return InCheckout(tmp_path / "data", folder)

    return SimpleNamespace(copy=copy, **commits)


@pytest.fixture
def paid(cli, tmp_path):
    """The command line, with made-up keys for real models that the scripted provider answers for."""
    with scripted.serve_provider(script, KEY) as upstream:
        copied_cli = cli.copy(tmp_path)
        copied_cli.env |= {f"FULLBENCH_{name}_URL": upstream.origin for name in ("OPENAI", "ANTHROPIC", "BEDROCK")}
        copied_cli.env |= dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], KEY)
        copied_cli.upstream = upstream

        def evaluate(text, *flags, **options):
            (tmp_path / "ours.yaml").write_text(text)
            return copied_cli.json("evaluate", tmp_path / "ours.yaml", "--task", "#12", *flags, **options)

        copied_cli.evaluate = evaluate
        yield copied_cli


def by_name(report, field):
    return {each["name"]: each[field] for each in report["setups"]}


@pytest.mark.slow
def test_a_matrix_and_a_pipeline_run_once_and_only_what_changes_runs_again(paid, cli, tmp_path):
    plan = paid.evaluate(MATRIX, "--dry-run")
    assert plan["cells"] == 5
    assert plan["reused"] == 0
    assert plan["most_microdollars"] == 25 * 10**6
    assert plan["tasks"] == [cli.fix]
    assert plan["missing_keys"] == ["AWS_BEARER_TOKEN_BEDROCK"]
    assert paid.evaluate(MATRIX, "--yes", status=1)["error"]["code"] == "no_key"
    paid.json("key", "bedrock", stdin=KEY)
    assert paid.evaluate(MATRIX, status=1)["error"]["code"] == "confirmation_required"
    assert paid.upstream.requests == []
    first = paid.evaluate(MATRIX, "--yes")
    assert by_name(first, "passed") == {
        "claude-code:claude-sonnet-5-5 (high)": 1,
        "claude-code:claude-sonnet-5-5 (low)": 0,
        "codex:gpt-6.2-sol (high)": 1,
        "codex:gpt-6.2-sol (low)": 0,
        "relay": 1,
    }
    assert first["complete"] is True
    assert len(first["pairs"]) == 10
    assert "unresolved" in first["conclusion"]
    assert by_name(first, "observed")["relay"]["requests"] == 6
    paid.json("freeze", "calc")
    paid.json("export", "calc", "--format", "harbor", "--out", tmp_path / "out", "--transcripts")
    [relay] = [path for path in (tmp_path / "out/transcripts").iterdir() if '"setup": "relay"' in path.read_text()]
    assert "is valid" in peers.run("harbor", "python", "-m", "harbor.utils.trajectory_validator", relay)
    prompts = [step["message"] for step in json.loads(relay.read_text())["steps"] if step["source"] == "user"]
    assert [prompt.split()[0] for prompt in prompts] == ["PLAN", "BUILD", "REVIEW"]
    assert [json.dumps(prompt.strip())[1:-1] in json.dumps(paid.upstream.requests) for prompt in prompts] == [True] * 3
    asked = len(paid.upstream.requests)
    second = paid.evaluate(MATRIX.replace("name: relay", "name: Relay"))
    assert second["reused"] == 5
    assert second["spent_microdollars"] == 0
    assert len(paid.upstream.requests) == asked
    for field in ("interval", "microdollars_per_solve", "median_milliseconds", "observed"):
        assert list(by_name(second, field).values()) == list(by_name(first, field).values())
    for changed, reused in [
        (MATRIX.replace("verbosity: low", "verbosity: high"), [1, 1, 0, 0, 1]),
        (MATRIX.replace("claude-opus-5-5", "claude-haiku-5-5"), [1, 1, 1, 1, 0]),
        (MATRIX.replace("attempts: 1", "attempts: 2"), [1, 1, 1, 1, 1]),
    ]:
        assert list(by_name(paid.evaluate(changed, "--dry-run"), "reused").values()) == reused
    third = paid.evaluate(MATRIX.replace("model: gpt-6.2-sol\n", "model: gpt-5.5\n"), "--yes")
    assert third["reused"] == 3
    assert third["complete"] is True
    assert {each["model"] for each in paid.upstream.requests[asked:]} == {"gpt-5.5"}


def test_a_pipeline_stops_at_its_first_failed_step_and_what_it_left_is_graded(paid, tmp_path):
    text = "attempts: 1\nblocks:\n  steps:\n    - {name: a, tool: codex, model: gpt-5.5, effort: high}\n    - {name: b, tool: codex, model: gpt-6.2-sol}"
    paid.upstream.choose_failure = lambda request, turn: 400 if turn and "PROBE.txt that" not in str(request) else None
    [setup] = paid.evaluate(text, "--yes")["setups"]
    assert setup["name"] == "a → b"
    assert setup["passed"] == 1
    assert setup["observed"]["models"] == ["gpt-5.5"]
    assert setup["observed"]["refused"] == 1
    assert setup["cut_short"] == 1
    assert "These did not start: b." in paid.json("attempts", "calc", 1, "--show", "log")["log"]
    paid.json("export", "calc", "--format", "harbor", "--out", tmp_path / "out", "--transcripts")
    exported = json.loads((tmp_path / "out/transcripts/attempt-1.json").read_text())
    assert exported["agent"]["model_name"] == "gpt-5.5"
    assert exported["extra"]["steps_not_started"] == ["b"]


def test_an_endpoint_gets_only_its_own_key_and_its_limits_are_reported(paid):
    text = f"attempts: 1\nblocks: {{tool: codex, model: Ours/7B, effort: high, endpoint: '{paid.upstream.origin}/v1'}}"
    lost = paid.evaluate(text, "--yes")
    assert lost["complete"] is False
    assert by_name(lost, "provider_errors") == {"codex:Ours/7B": 1}
    assert paid.upstream.requests == []
    assert "takes a key" in by_name(lost, "errors")["codex:Ours/7B"][0]
    failures = [429]
    paid.upstream.choose_failure = lambda request, turn: (
        failures.pop() if failures and turn and "PROBE.txt that" not in str(request) else None
    )
    report = paid.evaluate(text, "--yes", FULLBENCH_KEY_127_0_0_1=KEY)
    [setup] = report["setups"]
    assert report["run"] == 1
    assert setup["passed"] == 1
    assert setup["cost_unavailable"] == "price_unknown"
    assert [(each["condition"], each["times"]) for each in setup["observed"]["limits"]] == [("rate_limit", 1)]


def test_a_model_with_no_prices_is_stopped_at_its_limit_in_tokens(paid):
    text = "attempts: 1\ntoken_limit: 1\nblocks: {tool: codex, model: gpt-unlisted, effort: high}"
    [setup] = paid.evaluate(text, "--yes")["setups"]
    assert setup["stopped_at_limit"] == 1
    assert sum("PROBE.txt that" not in str(request) for request in paid.upstream.requests) == 1


@pytest.mark.slow
def test_an_option_may_name_a_file_only_if_every_task_starts_with_it(paid):
    text = "blocks: {tool: claude, model: claude-sonnet-5-5, options: {settings: ./FILE}}"
    assert paid.evaluate(text.replace("FILE", "calc.py"), "--dry-run")["to_run"] == 3
    refusal = paid.evaluate(text.replace("FILE", "mcp.json"), "--dry-run", status=1)["error"]
    assert "starts without it" in refusal["message"]


@pytest.mark.slow
def test_a_run_that_goes_on_keeps_its_tasks_and_its_budget(paid, cli):
    text = "attempts: 1\nblocks: {tool: codex, model: gpt-5.5}"
    paid.upstream.choose_failure = lambda request, turn: 401
    assert not paid.evaluate(text, "--yes", "--budget", 3)["complete"]
    plan = paid.evaluate(text, "--dry-run")
    assert plan["resumes"] == 1
    assert plan["most_microdollars"] == 3 * 10**6
    assert f"fullbench evaluate ours --task {cli.fix[:12]}" in paid.run("status").stdout
    assert paid.refusal("evaluate", "--task", " ", status=2)["message"] == "--task names no task."


def test_init_says_when_no_recipe_suits_the_checkout(stages, tmp_path):
    shutil.copytree(stages("installed").data, tmp_path / "data")
    Repo(tmp_path / "acme/calc").commit("Start", {"calc.sh": "echo 1\n", "tests/calc.sh": "true\n"})
    cli = InCheckout(tmp_path / "data", tmp_path)
    assert "first fill in `commands`" in cli.run("init").stdout
    assert "mostly shell" in cli.refusal("mine")["message"]


@pytest.mark.slow
def test_a_checkout_that_has_moved_keeps_its_benchmark(stages, tmp_path):
    shutil.copytree(stages("installed").data, tmp_path / "data")
    calc.make(tmp_path / "old")
    InCheckout(tmp_path / "data", tmp_path / "old").json("init")
    InCheckout(tmp_path / "data", tmp_path / "old").json("mine", "--since", "2026-01-01")
    (tmp_path / "old").rename(tmp_path / "new")
    moved = InCheckout(tmp_path / "data", tmp_path / "new")
    assert moved.json("mine")["repository"] == str(tmp_path / "new/acme/calc")
    assert moved.sql("SELECT count(*) FROM benchmarks_benchmark") == [(1,)]


@pytest.mark.slow
def test_after_login_results_go_to_a_server_once_however_often_they_are_sent(cli, stages, tmp_path):
    laptop = cli.copy(tmp_path)
    server = Cli(tmp_path / "server", tmp_path)
    shutil.copytree(stages("installed").data, server.data)
    (tmp_path / "controls.yaml").write_text("attempts: 1\nblocks: [{tool: reference}]")
    token, reading = (server.json("token", "--scope", scope)["token"] for scope in ("write", "read"))
    with server.background("web", "--port", 0, "--json") as process:
        url = first_json(process)["url"]
        assert laptop.refusal("login", url, stdin=reading)["code"] == "scope_required"
        assert laptop.json("login", f"{url}/benchmarks", stdin=f"{token}\r\n")["workspace"] == "Local"
    assert "were not sent" in laptop.run("evaluate", tmp_path / "controls.yaml", "--yes").stdout
    with server.background("web", "--port", url.rpartition(":")[2], "--json") as process:
        first_json(process)
        assert [len(laptop.json("sync")["sent"]) for _ in range(2)] == [1, 0]
        laptop.sql("DELETE FROM evaluations_delivery")
        assert f"{url}/workspaces/1/synced/1" in laptop.run("evaluate", tmp_path / "controls.yaml").stdout
    records = [json.loads(record) for (record,) in server.sql("SELECT record FROM evaluations_syncedrun ORDER BY id")]
    assert [(each["run"], each["setups"][0]["reused"]) for each in records] == [(1, 0), (2, 2)]
    assert "addition" not in str(records)
    assert server.sql("SELECT count(*) FROM runs_run") == [(0,)]


def test_an_evaluation_is_created_validated_and_reported_on(cli, tmp_path):
    copied_cli = cli.copy(tmp_path)
    path = Path(copied_cli.json("evaluation", "create", "Controls", "--setup", "reference", "nothing")["path"])
    text = path.read_text().replace("attempts: 3", "attempts: 1")
    path.unlink()
    (path := tmp_path / path.name).write_text(text)
    assert [each["name"] for each in copied_cli.json("evaluation", "validate", path)["evaluations"][0]["setups"]] == [
        "reference",
        "nothing",
    ]
    assert copied_cli.json("evaluation", "validate", "benchmark")["ok"] is True
    assert "blocks" in copied_cli.json("evaluation", "schema")["properties"]
    report = copied_cli.json("evaluate", path, "--yes")
    assert by_name(report, "passed") == {"reference": 2, "nothing": 0}
    assert copied_cli.json("evaluation", "report") == report
