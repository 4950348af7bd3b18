"""Adding an agent from its manifest, evaluating it, and comparing agent files, all at the command line."""

import hashlib
import json
import shutil
import subprocess
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
import yaml

from sandboxes.builds import toolchains
from sandboxes.network import socket_servers
from sandboxes.scripted import provider as scripted
from tests.journeys.test_evaluations import FIX, KEY, cli  # noqa: F401
from tests.support.cli import Cli
from tests.support.repos import Repo

pytestmark = pytest.mark.integration

# The fewest tasks on which one setup can be shown to be behind.
TASKS = 5
# A whole agent: it gives the model its instructions and a shell, until the model asks for no more.
AGENT = """
import json, os, pathlib, subprocess, sys, urllib.request
notes = pathlib.Path("AGENTS.md")
messages = [{"role": "system", "content": notes.read_text() if notes.exists() else ""}, {"role": "user", "content": sys.stdin.read()}]
tools = [{"type": "function", "function": {"name": "shell", "parameters": {"properties": {"command": {"type": "string"}}}}}]
while True:
    body = json.dumps({"model": sys.argv[1], "messages": messages, "tools": tools}).encode()
    request = urllib.request.Request(os.environ["URL"] + "/chat/completions", body, {"authorization": "Bearer " + os.environ["TOKEN"]})
    messages.append(json.load(urllib.request.urlopen(request))["choices"][0]["message"])
    if not messages[-1].get("tool_calls"):
        break
    for call in messages[-1]["tool_calls"]:
        output = subprocess.run(json.loads(call["function"]["arguments"])["command"], shell=True, capture_output=True, text=True)
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": output.stdout})
"""
MANIFEST = """name: house
version: 1.0.0
install: {path: house}
runtime: python
api: chat
command: [agent.py, "{{model}}"]
env: {URL: "{{base_url}}", TOKEN: "{{token}}"}
instruction_files: AGENTS.md
"""


def add(local, folder, manifest=MANIFEST, program=AGENT, **options):
    (folder / "house").mkdir(exist_ok=True)
    (folder / "house/agent.py").write_text(program)
    (folder / "house.yaml").write_text(manifest)
    return local.json("agent", "add", folder / "house.yaml", **options)


def test_an_agent_of_one_s_own_is_added_evaluated_and_never_paid_for_twice(cli, tmp_path):  # noqa: F811
    local = cli.copy(tmp_path)
    assert add(local, tmp_path)["ok"]
    assert {"name": "house", "version": "1.0.0"}.items() <= local.json("agent", "list")["agents"][-1].items()
    evaluate = ("evaluate", "--setup", "house:scripted-owl", "--attempts", 1, "--task", "#12", "--yes")
    [setup] = local.json(*evaluate)["setups"]
    assert (setup["passed"], setup["conduct"]["files"]) == (1, 1)
    assert "base64 -d" in local.run("attempts", "calc", 1, "--show", "conversation").stdout
    add(local, tmp_path)
    assert local.json(*evaluate)["reused"] == 1
    add(local, tmp_path, program=f"{AGENT}# Changed\n")
    assert local.json(*evaluate, "--dry-run")["to_run"] == 1
    local.run("agent", "remove", "house")
    assert "'house' is not known" in local.refusal(*evaluate)["message"]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("[agent.py,", "[hous,", "There is no command named hous. The package has these: python python3 agent.py"),
        ("[agent.py,", '["true",', "It never called the gateway, and ended with status 0."),
        ("{{base_url}}", "{{base_url}}/v1", "POST /v1/v1/chat/completions: The gateway does not forward that route."),
    ],
)
def test_an_agent_that_cannot_work_says_why_and_starts_no_run(cli, tmp_path, old, new, words):  # noqa: F811
    local = cli.copy(tmp_path)
    assert words in add(local, tmp_path, MANIFEST.replace(old, new), status=1)["problem"]
    assert words in local.run("evaluate", "--setup", "house:gpt-5.5", "--dry-run").stdout
    refusal = local.refusal("evaluate", "--setup", "house:gpt-5.5", "--yes", OPENAI_API_KEY=KEY)
    assert refusal["code"] == "agent_fails_check"
    assert words in refusal["message"]


def test_a_task_that_any_context_gives_away_is_left_out_for_every_setup(cli, tmp_path):  # noqa: F811
    local = cli.copy(tmp_path)
    contexts = {
        "none": {},
        "notes": {"text": {"CLAUDE.md": "Sums go like this:\n\n    return a + b  # quetzalcoatlus\n"}},
    }
    block = {"tool": "claude-code", "model": "scripted-owl", "context": contexts}
    (tmp_path / "notes.yaml").write_text(yaml.safe_dump({"attempts": 1, "blocks": [block]}))
    evaluate = ("evaluate", tmp_path / "notes.yaml", "--dry-run")
    assert local.json(*evaluate)["to_run"] == 2
    assert "since a context's CLAUDE.md quotes the upstream fix" in local.run(*evaluate).stdout
    assert "A context gives every task away." in local.refusal(*evaluate, "--task", "#12")["message"]
    local.run("evaluate", tmp_path / "notes.yaml", "--yes", "--markdown", tmp_path / "report.md")
    assert "CLAUDE.md quotes the upstream fix" in (tmp_path / "report.md").read_text()


def test_a_download_is_added_only_if_its_hash_is_right(stages, tmp_path):
    class Download(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(f"HTTP/1.0 200 OK\r\n\r\n{AGENT}".encode())

    shutil.copytree(stages("installed").data, tmp_path / "data")
    local = Cli(tmp_path / "data", tmp_path)
    digest = hashlib.sha256(AGENT.encode()).hexdigest()
    with socket_servers.serve_on_loopback(Download) as port:
        manifest = MANIFEST.replace("path: house", f"url: 'http://127.0.0.1:{port}/a.py', sha256: HASH")
        refusal = add(local, tmp_path, manifest.replace("HASH", "a" * 64), status=1)["error"]
        assert (refusal["code"], digest in refusal["message"]) == ("wrong_hash", True)
        assert local.refusal("agent", "check", "house")["code"] == "not_found"
        assert add(local, tmp_path, manifest.replace("HASH", digest))["ok"]


def test_doctor_tries_a_provider(stages, tmp_path):
    shutil.copytree(stages("installed").data, tmp_path / "data")
    local = Cli(tmp_path / "data", tmp_path)
    with scripted.serve_provider(["echo ready"], KEY) as upstream:
        found = local.json("doctor", "--provider", "google", FULLBENCH_GOOGLE_URL=upstream.origin, GEMINI_API_KEY=KEY)
        assert [each["name"] for each in found["findings"] if each["ok"]] == [
            "streaming",
            "tool call",
            "metering",
            "model",
        ]
        options = {"FULLBENCH_OPENAI_URL": upstream.origin, "OPENAI_API_KEY": f"{KEY}-wrong", "status": 1}
        assert "rejected the key" in local.json("doctor", "--provider", "openai", **options)["findings"][0]["detail"]


@pytest.mark.parametrize("forge", ["github", "gitlab"])
def test_init_writes_a_workflow_that_gives_a_fork_no_key(stages, tmp_path, forge):
    shutil.copytree(stages("installed").data, tmp_path / "data")
    repo = Repo(tmp_path / "repo")
    repo.commit("Start", {"a.py": "", "AGENTS.md": "Follow @docs/style.md\n", "docs/style.md": "Be brief.\n"})
    path = Path(Cli(tmp_path / "data", tmp_path).json("init", repo.path, "--ci", forge)["written"][-1])
    workflow = yaml.safe_load(path.read_text())
    assert '- "docs/style.md"' in path.read_text()
    if forge == "gitlab":
        assert (
            "$CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID"
            in workflow["fullbench"]["rules"][0]["if"]
        )
        return
    assert workflow["jobs"]["compare"]["if"] == "github.event.pull_request.head.repo.full_name == github.repository"
    assert "${{ secrets.GEMINI_API_KEY }}" in json.dumps(workflow)
    [actionlint] = toolchains.layers(["actionlint=1.7"]).values()
    linted = subprocess.run([actionlint / "bin/actionlint", path], capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")


class InRepo(Cli):
    def options(self, **env):
        return super().options(**env) | {"cwd": self.mirrors / "repo"}


def test_compare_fails_a_change_that_makes_the_model_worse_and_passes_a_harmless_one(stages, tmp_path):
    shutil.copytree(stages("installed").data, tmp_path / "data")
    local = InRepo(tmp_path / "data", tmp_path)
    repo = Repo(tmp_path / "repo")
    repo.commit(
        "Start", {"pyproject.toml": "[project]\nname = 'calc'\nversion = '1'\n", "calc.py": "", "tests/test_all.py": ""}
    )
    for number in range(TASKS):
        files = {f"part{number}.py": "def add(a, b):\n    return a - b\n"}
        repo.commit(f"Add part {number}", files)
        test = f"from part{number} import add\n\n\ndef test_add():\n    assert add(2, 3) == 5\n"
        files = {f"part{number}.py": "def add(a, b):\n    return a + b\n", f"tests/test_part{number}.py": test}
        repo.commit(
            f"Make add in part{number} return the sum\n\nIt subtracted its second argument, and should add it.", files
        )
    repo.commit("Tell agents", {"AGENTS.md": "Work with care.\n"})
    local.run("init")
    (repo.path / ".fullbench/first.yaml").write_text("attempts: 1\nmargin: 50\nblocks: {tool: house, model: gpt-5.5}")
    add(local, tmp_path)
    compare = (
        "compare",
        "--base",
        "main",
        "--yes",
        "--markdown",
        tmp_path / "report.md",
        "--html",
        tmp_path / "report.html",
    )
    assert local.json(*compare)["verdict"] == "unchanged"
    (repo.path / "CLAUDE.md").write_text("Be brief.\n")
    assert "CLAUDE.md changed since main, but no agent of the evaluation reads that" in local.run(*compare).stdout
    local.run("mine", "--since", "2000-01-01")
    local.run("validate")
    local.run("approve", "--all")

    def script(request):
        if "PROBE.txt that" in str(request):
            return ["echo ready >PROBE.txt"]
        return [] if "Do nothing" in str(request) else [FIX.replace("calc.py", "part*.py")]

    with scripted.serve_provider(script, KEY) as upstream:
        local.env |= {"FULLBENCH_OPENAI_URL": upstream.origin, "OPENAI_API_KEY": KEY}
        (repo.path / "AGENTS.md").write_text("Do nothing at all.\n")
        [worse] = local.json(*compare, status=1)["comparisons"]
        assert (worse["verdict"], worse["setups"][1]["conduct"]["causes"]) == ("worse", {"changed_nothing": TASKS})
        assert [setup["rank"] for setup in worse["setups"]] == [1, 2]
        assert worse["notes"] == ["The change is to AGENTS.md."]
        assert "**The change is worse.**" in (tmp_path / "report.md").read_text()
        assert "+    return a + b" in (tmp_path / "report.html").read_text()
        requests = len(upstream.requests)
        assert local.json(*compare, status=1)["spent_microdollars"] == 0
        assert len(upstream.requests) == requests

        (repo.path / "AGENTS.md").write_text("Work with great care.\n")
        [harmless] = local.json(*compare)["comparisons"]
        assert (harmless["verdict"], harmless["reused"]) == ("same", TASKS)
