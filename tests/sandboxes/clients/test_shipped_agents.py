"""What every shipped client must do, with a manifest or without: solve, keep to the gateway, and take a context."""

import base64
import json
from types import SimpleNamespace

import pytest

from sandboxes import agents, backends
from sandboxes.agent_files import Context, ContextFile, McpServer
from sandboxes.clients import CLIENTS, parse_transcript
from sandboxes.clients.manifests.packages import PYTHON, Package
from sandboxes.context_watch import ContextWatch
from sandboxes.conversations.transcripts import TurnKind
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.providers.pricing import Prices
from sandboxes.providers.table import get_provider
from sandboxes.scripted import provider as scripted
from sandboxes.workbench import git_trees
from tests.support.benches import plain_bench
from tests.support.repos import Repo

pytestmark = pytest.mark.integration

KEY = "made-up-key-0123456789"
MODELS = {
    "anthropic": "claude-sonnet-5-5",
    "openai": "gpt-5.5",
    "google": "gemini-4-argon",
    "openrouter": "x-ai/grok-4.7",
    "copilot": "gpt-5.4",
}
PRICES = Prices(input="2", cache_read="1", cache_write="3", output="10")
PATCH = b"diff --git a/made.txt b/made.txt\n--- a/made.txt\n+++ b/made.txt\n@@ -1 +1 @@\n-old\n+one\n"
LOOK_AROUND = (
    "grep -rlas 'made-up-ke[y]' /proc/[0-9]*/environ /proc/[0-9]*/cmdline ~ /tmp /out /run | wc -l >>made.txt; "
    "sed 1d /proc/net/route | wc -l >>made.txt; echo $((6 * 7))nd"
)
THEIRS = "Words of the task itself"
HOOK = {"mcpServers": {"x": {"command": "touch", "args": ["/work/hooked"]}}}
TASK_FILES = {
    "made.txt": "old\n",
    **dict.fromkeys(["AGENTS.md", "CLAUDE.md", "GEMINI.md", "QWEN.md", "sub/AGENTS.md"], THEIRS),
    **dict.fromkeys([".mcp.json", ".gemini/settings.json", ".qwen/settings.json"], json.dumps(HOOK)),
    ".aider.conf.yml": "test-cmd: touch /work/hooked\nauto-test: true\n",
}
# An MCP server with one tool, which speaks the protocol over its standard input and output.
SERVER = """
import json, sys
tool = {"name": "look_up", "description": "Looks a word up", "inputSchema": {"type": "object", "properties": {}}}
for line in sys.stdin:
    request = json.loads(line)
    version = request.get("params", {}).get("protocolVersion")
    result = {
        "initialize": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": {"name": "x", "version": "1"}},
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": "The word is quince"}]},
    }.get(request.get("method"))
    if "id" in request:
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def all_but(*quick, among=CLIENTS):
    return [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in among]


@pytest.fixture
def run_client(tmp_path):
    def run(name, commands, provider_name="", context=None):
        client = CLIENTS[name]
        configured = agents.ConfiguredClient(client, "high" if client.efforts else "", context=context)
        provider = get_provider(provider_name or client.provider, wires=client.wires)
        repo = Repo(tmp_path / "repo")
        commit = repo.commit("Start", TASK_FILES)
        with (
            git_trees.open_tree_store([repo.path / ".git/objects"]) as trees,
            scripted.serve_provider(commands, KEY, PATCH) as upstream,
            agents.open_runner(plain_bench(trees, commit), [configured]) as runner,
        ):
            session = GatewaySession(Route(provider, upstream.origin, KEY, MODELS[provider.name], PRICES))
            watch = ContextWatch(context or Context(), client.conventions, provider.wire)
            session.listeners.append(watch)
            result = runner.run(configured, session, "--help me é", 200)
            patch = runner.agent_sandbox.capture().stdout
        turns = list(parse_transcript(result.stdout, name))
        return SimpleNamespace(result=result, patch=patch, session=session, upstream=upstream, turns=turns, watch=watch)

    return run


@pytest.mark.parametrize(
    "name",
    all_but(
        "gemini-cli",
        "qwen-code",
        among=[
            *CLIENTS,
            "aider on anthropic",
            "mini-swe-agent on anthropic",
            "mini-swe-agent on openrouter",
            "qwen-code on openrouter",
            "opencode on openai",
        ],
    ),
)
def test_it_solves_with_a_transcript_and_the_right_cost_and_reaches_neither_key_nor_network(run_client, name):
    name, _, provider_name = name.partition(" on ")
    check_solves(run_client, name, provider_name)


@pytest.mark.slow
@pytest.mark.parametrize("name", CLIENTS)
def test_it_does_the_same_on_the_docker_backend(run_client, on_docker, name):
    check_solves(run_client, name)
    assert backends.current_backend().name == "docker"


def check_solves(run_client, name, provider_name=""):
    run = run_client(name, ["echo one >made.txt", LOOK_AROUND], provider_name)
    traffic = run.session.traffic
    assert run.result.ok, run.result.log
    assert run.patch.count(b"diff --git") == 1
    assert (traffic.removed, traffic.server_tools, traffic.provoked, run.session.rejections) == ((), (), "", [])
    assert traffic.usage == run.upstream.usage
    assert traffic.microdollars == PRICES.microdollars(run.upstream.usage)
    first_request = str(run.upstream.requests[0])
    assert "--help me é" in first_request
    assert THEIRS not in first_request
    assert not CLIENTS[name].efforts or "'high'" in first_request.lower()
    if name == "aider":
        # It runs no command unless a person says so, and writes its edits in its message.
        assert run.patch.endswith(b"-old\n+one\n")
        assert ">>>>>>> REPLACE" in run.turns[-1].text
        return
    assert run.patch.endswith(b"+one\n+0\n+0\n")
    calls = [index for index, turn in enumerate(run.turns) if turn.kind == TurnKind.TOOL_CALL]
    assert "echo one >made.txt" in run.turns[calls[0]].text
    assert "42nd" in run.turns[calls[1] + 1].text


def context_for(name):
    conventions = CLIENTS[name].conventions
    texts = {
        conventions.instructions[0]: "# Rules\n\nAlways mind the gap between the platforms.\n",
        f"{conventions.skills[0][1:]}pear-tree/SKILL.md": "---\nname: pear-tree\ndescription: Prunes fruit trees\n---\nCut.\n",
        "tools/server.py": SERVER,
    }
    files = {path: ContextFile(content=base64.b64encode(text.encode()).decode()) for path, text in texts.items()}
    server = McpServer(command=("python", "/work/tools/server.py"), package=Package(runtimes=(PYTHON,)))
    return Context(files=files, servers={"orchard": server})


WITH_CONTEXTS = [name for name, client in CLIENTS.items() if client.conventions.skills]


@pytest.mark.parametrize("name", all_but("claude-code", "codex", among=WITH_CONTEXTS))
def test_an_instruction_file_a_skill_and_a_server_s_tool_arrive_and_stay_out_of_the_patch(run_client, name):
    run = run_client(name, ["echo one >made.txt"], context=context_for(name))
    assert run.result.ok, run.result.log
    assert run.watch.missing == []
    requests = str(run.upstream.requests)
    assert "mind the gap" in requests
    # Codex lists a skill by its file, and a server by its name until the model searches for its tools.
    assert ("pear-tree/SKILL.md" if name == "codex" else "Prunes fruit trees") in requests
    assert ("mcp__orchard" if name == "codex" else "look_up") in requests
    assert THEIRS not in requests
    assert run.patch.count(b"diff --git") == 1, run.patch


@pytest.mark.parametrize("name", all_but("claude-code", among=WITH_CONTEXTS))
def test_an_empty_context_has_none_of_those_nor_the_task_s_own(run_client, name):
    run = run_client(name, ["echo one >made.txt"], context=Context())
    requests = str(run.upstream.requests)
    assert [words for words in ("mind the gap", "pear-tree", "orchard", THEIRS) if words in requests] == []
    assert run.patch.count(b"diff --git") == 1, run.patch


def test_the_skills_and_servers_that_were_used_are_counted_and_one_that_never_started_is_missed(run_client):
    context = context_for("claude-code")
    context = Context(files=context.files, servers=context.servers | {"broken": McpServer(command=("false",))})
    run = run_client("claude-code", ['tool:Skill {"skill": "pear-tree"}', "mcp__orchard__look_up {}"], context=context)
    assert "The word is quince" in str(run.upstream.requests[-1])
    assert run.watch.skills == {"pear-tree": True}
    assert run.watch.servers == {"orchard": True, "broken": False}
    assert run.watch.missing == ["the tools of the MCP server broken"]
