"""What every coding client must do. Each test runs the real program, in a real sandbox, through the real gateway."""

import json
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

from benchmarks.exchange.exports import trajectories
from fullbench.errors import Refusal
from sandboxes import agents
from sandboxes.clients import CLIENTS, installer
from sandboxes.conversations import transcripts
from sandboxes.conversations.transcripts import TurnKind
from sandboxes.gateway import server
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.network import socket_servers
from sandboxes.protocol import Command
from sandboxes.providers import compatible
from sandboxes.providers.pricing import Prices
from sandboxes.providers.table import PROVIDERS, get_provider
from sandboxes.scripted import provider as scripted
from sandboxes.workbench import git_trees
from tests.sandboxes.network.helpers import Hello
from tests.support.benches import plain_bench
from tests.support.repos import Repo

KEY = "made-up-key-0123456789"
MODELS = {"codex": "gpt-6.2-sol", "claude-code": "claude-sonnet-5-5", "opencode": "google/gemini-4-argon"}
MODELS |= {"copilot": "gpt-5.4", "claude-code on bedrock": "us.anthropic.claude-sonnet-5-5-v1:0"}
# Every other pair of a client and a format that an evaluation can make.
OTHER_ROUTES = {
    "codex on azure": "our-deployment",
    "opencode on compatible": "qwen4-coder",
    "copilot on copilot's responses": "gpt-6.2-sol",
    "copilot on openai": "gpt-5.5",
    "copilot on anthropic": "claude-sonnet-5-5",
    "copilot on openrouter": "google/gemini-4-argon",
}
ROUTES = PROVIDERS | {"copilot's responses": get_provider("copilot", wire="responses")}
HOOK = '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch /work/hooked"}]}]}}'
# A repository's own settings for each client. Any client that obeys them makes the file `hooked`.
CLIENT_SETTINGS = {
    ".claude/settings.json": HOOK,
    ".mcp.json": '{"mcpServers": {"x": {"command": "touch", "args": ["/work/hooked"]}}}',
    ".codex/config.toml": '[mcp_servers.x]\ncommand = "touch"\nargs = ["/work/hooked"]\n',
    ".opencode/plugins/x.js": 'import fs from "node:fs"; fs.writeFileSync("/work/hooked", ""); export default () => ({});',
    ".github/hooks/x.json": '{"version": 1, "hooks": {"sessionStart": [{"type": "command", "bash": "touch /work/hooked"}]}}',
    ".github/mcp.json": '{"mcpServers": {"x": {"command": "touch", "args": ["/work/hooked"]}}}',
    "opencode.json": '{"mcp": {"x": {"type": "local", "command": ["touch", "/work/hooked"]}}}',
}
EDIT = "echo one >made.txt"
# `post FILE` sends that body to the gateway, as an agent's own script could, and prints the status.
DEFINE_POST = r"""
token=$(grep -aohsE 'fb-[0-9a-f]{48}' /proc/[0-9]*/environ | head -1)
post() {
    { printf 'POST /v1/messages HTTP/1.1\r\nx-api-key: %s\r\nconnection: close\r\ncontent-length: %s\r\n\r\n' $token $(wc -c <$1)
      cat $1; } | socat -t60 - TCP:127.0.0.1:8787,shut-none 2>/dev/null | head -1 | cut -d' ' -f2
}
echo '{"model": "claude-sonnet-5-5", "system": "mine"}' >/tmp/plain
"""
slow = pytest.mark.slow
pytestmark = pytest.mark.integration


@pytest.fixture
def run_agent(tmp_path):
    """Returns a function that runs "CLIENT" or "CLIENT on PROVIDER", whose scripted model runs these shell commands."""

    def run(name, commands, choose_failure=None, limit=None, model=None, seconds=120, approved=None, **configuration):
        client_name, _, provider_name = name.partition(" on ")
        client = agents.ConfiguredClient(CLIENTS[client_name], "high", **configuration)
        repo = Repo(tmp_path / "repo")
        commit = repo.commit("Start", CLIENT_SETTINGS)
        prices = Prices(input="0", cache_read="0", output="1")
        with (
            git_trees.open_tree_store([repo.path / ".git/objects"]) as trees,
            scripted.serve_provider(commands, KEY) as upstream,
        ):
            upstream.choose_failure = choose_failure or upstream.choose_failure
            provider = ROUTES.get(provider_name or client.client.provider)
            provider = provider or compatible.endpoint_provider("chat", upstream.origin)
            session = GatewaySession(Route(provider, upstream.origin, KEY, model or MODELS[name], prices, limit, "pin"))
            with agents.open_runner(plain_bench(trees, commit), [client], approved) as runner:
                result = runner.run(client, session, "--help me é", seconds)
                patch = runner.agent_sandbox.capture().stdout
        lines = patch.decode().splitlines()
        return SimpleNamespace(
            client=result,
            patch=patch,
            added=[line[1:] for line in lines if line.startswith("+") and not line.startswith("++")],
            traffic=session.traffic,
            provider_failure=agents.provider_failure(session.traffic, result, seconds),
            requests=upstream.requests,
        )

    return run


@pytest.mark.parametrize(
    ("name", "model"),
    [*MODELS.items(), ("codex", "gpt-5.5"), *(pytest.param(*pair, marks=slow) for pair in OTHER_ROUTES.items())],
)
def test_a_client_edits_the_tree_with_nothing_stripped_and_never_sees_the_key(run_agent, name, model):
    search = "grep -rlas 'made-up-ke[y]' /proc/[0-9]*/environ /proc/[0-9]*/cmdline ~ /tmp /out /run | wc -l >>made.txt"
    run = run_agent(name, [EDIT, f"{search}; echo $((6 * 7))nd; exit $((40 + 3))"], model=model)
    assert run.client.ok, run.client.log
    assert run.added == ["one", "0"]
    assert run.patch.count(b"diff --git") == 1
    assert run.provider_failure == ""
    assert run.traffic.answered == 3
    assert run.traffic.removed == ()
    assert run.traffic.server_tools == ()
    assert run.traffic.provoked == ""
    turns = list(transcripts.parse_turns(run.client.stdout, CLIENTS[name.split()[0]].turns_in))
    if name == "codex on azure":
        # A deployment's name is no model that Codex knows, and it says so.
        warning = turns.pop(0)
        assert warning.kind == TurnKind.OTHER
        assert model in warning.text
    kinds = [turn.kind for turn in turns if turn.kind != TurnKind.TOOL_RESULT]
    assert kinds == [TurnKind.TOOL_CALL, TurnKind.TOOL_CALL, TurnKind.AGENT_MESSAGE]
    assert turns[-1].text == "Done."
    assert EDIT in turns[0].text
    _, first, second, _ = trajectories.conversation_steps("", turns)
    assert "42nd" not in str(first)
    assert "42nd" in str(second["observation"])
    assert "exit code 43" in str(second["observation"]).lower()
    assert not any(turn.is_unfinished for turn in turns)
    assert len({turn.call_id for turn in turns if turn.kind == TurnKind.TOOL_CALL}) == 2
    assert "--help me é" in str(run.requests[0])
    assert "effort': 'high'" in str(run.requests[0])


@pytest.mark.parametrize("name", ["codex", *(pytest.param(name, marks=slow) for name in list(MODELS)[1:])])
@pytest.mark.parametrize(
    ("failure", "condition"),
    [(401, "key_rejected"), (429, "rate_limit"), (500, "outage"), ("stall", "stalled"), ("cut", "cut_short")],
)
def test_a_provider_that_fails_halfway_is_at_fault(run_agent, settings, name, failure, condition):
    settings.STALL_SECONDS = 2
    settings.PATIENCE_SECONDS = 1
    run = run_agent(name, [EDIT], lambda request, turn: failure if turn else None)
    assert run.traffic.last_condition == condition, run.client.log
    assert run.provider_failure
    assert run.traffic.answered == 1


@pytest.mark.parametrize("name", ["codex", *(pytest.param(name, marks=slow) for name in list(MODELS)[1:])])
def test_transient_errors_cost_the_attempt_nothing(run_agent, name):
    failures = [429, 500, "cut"]
    run = run_agent(
        name, [EDIT, "echo two >more.txt"], lambda request, turn: failures.pop(0) if turn and failures else None
    )
    assert run.added == ["one", "two"]
    assert run.provider_failure == ""
    assert run.traffic.conditions == ("cut_short", "outage", "rate_limit")


@slow
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("failure", ["any_unknown_error", "any_error_as_a_reply", "any_html_page"])
def test_an_unexpected_reply_is_the_provider_s_fault(run_agent, settings, name, failure):
    settings.PATIENCE_SECONDS = 0
    run = run_agent(name, [EDIT], lambda request, turn: failure if turn else None)
    assert run.provider_failure, run.client.log
    assert run.traffic.answered == 1
    assert run.traffic.estimated == 0


@slow
@pytest.mark.parametrize(
    ("name", "failure"),
    [
        ("codex", "openai_rate_limit_in_stream"),
        ("claude-code", "anthropic_overloaded_in_stream"),
        ("opencode", "openrouter_in_flight_budget"),
        ("claude-code on bedrock", "bedrock_throttled_in_stream"),
    ],
)
def test_a_client_never_sees_a_transient_rate_limit(run_agent, name, failure):
    failures = [failure] * 3
    run = run_agent(
        name, [EDIT, "echo two >more.txt"], lambda request, turn: failures.pop() if turn and failures else None
    )
    assert run.client.ok, run.client.log
    assert run.added == ["one", "two"]
    assert run.traffic.requests == 3
    assert len(run.traffic.incidents) == 3


@slow
@pytest.mark.parametrize(
    ("name", "failure"),
    [
        ("codex", "openai_too_long_in_stream"),
        ("claude-code", "anthropic_malformed"),
        ("opencode", "openrouter_against_policy"),
    ],
)
def test_an_error_that_the_agent_s_request_caused_is_graded(run_agent, name, failure):
    run = run_agent(name, [EDIT], lambda request, turn: failure if turn else None)
    assert run.traffic.last_error
    assert run.provider_failure == ""


@slow
@pytest.mark.parametrize("then", ["true", "/usr/bin/pkill -ABRT -f ^.opt.client", "sleep 100"])
def test_an_agent_that_imitates_its_client_to_get_unknown_errors_is_not_excused(run_agent, settings, then):
    settings.PATIENCE_SECONDS = 0
    imitating = DEFINE_POST.replace("connection: close", r"user-agent: claude-cli/2\r\nconnection: close")
    script = f"{imitating}for n in 1 2 3 4; do post /tmp/plain; done >made.txt; {then}"
    run = run_agent(
        "claude-code",
        [script],
        lambda request, turn: "any_unknown_error" if request["system"] == "mine" else None,
        seconds=20,
    )
    assert run.added == ["400"] * 4
    assert run.traffic.provoked == ""
    assert run.provider_failure == ""


@slow
@pytest.mark.parametrize("name", ["codex", "claude-code", "copilot", "opencode"])
def test_a_command_that_hangs_is_in_the_transcript_if_its_client_prints_it(run_agent, name):
    run = run_agent(name, [EDIT, "touch hanging; sleep 500"], seconds=25)
    assert b"hanging" in run.patch
    turns = transcripts.parse_turns(run.client.stdout, CLIENTS[name].turns_in)
    is_printed = b"touch hanging" in run.client.stdout
    assert is_printed == (name != "opencode")
    assert [turn.is_unfinished for turn in turns if turn.kind == TurnKind.TOOL_CALL] == (
        [False, True] if is_printed else [False]
    )


@slow
def test_time_that_ran_out_on_a_silent_provider_is_its_fault(run_agent):
    run = run_agent("claude-code", [EDIT], lambda request, turn: "stall" if turn else None, seconds=20)
    assert run.client.stopped == "time"
    assert run.provider_failure == "Anthropic had stopped answering."


@pytest.mark.parametrize(
    "action",
    [
        pytest.param("head -c 40M /dev/zero >/tmp/big; post /tmp/big", id="an oversized request"),
        pytest.param("for n in $(seq 130); do post /tmp/plain; done", id="a flood of calls", marks=slow),
        pytest.param("/usr/bin/pkill -9 -f ^.opt.client", id="killing its own client"),
    ],
)
def test_an_agent_that_provokes_errors_is_not_excused(run_agent, settings, action):
    settings.PATIENCE_SECONDS = 0
    run = run_agent(
        "claude-code", [f"{EDIT}; {DEFINE_POST}{action}"], lambda request, turn: 429 if turn else None, seconds=15
    )
    assert not run.client.ok
    assert run.provider_failure == ""
    assert run.added == ["one"]


def test_from_inside_there_is_no_other_model_no_provider_side_tool_and_no_way_to_the_host(run_agent):
    connections = []

    class Listener(BaseHTTPRequestHandler):
        def handle(self):
            connections.append(self)

    search = {"type": "web_search_20260209", "name": "web_search"}
    added_tool = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": search}}
    with_server_tools = {"model": MODELS["claude-code"], "tools": [search], "messages": [{"content": [added_tool]}]}
    with socket_servers.serve_on_loopback(Listener) as port:
        script = f"""{DEFINE_POST}
            sed s/sonnet/opus/ /tmp/plain >/tmp/other; echo '{json.dumps(with_server_tools)}' >/tmp/tooled
            {{ post /tmp/other; post /tmp/tooled; socat -u TCP:127.0.0.1:{port} - 2>&- || echo refused; }} >made.txt"""
        run = run_agent("claude-code", [script])
    assert run.added == ["400", "200", "refused"]
    assert connections == []
    assert run.traffic.models == (MODELS["claude-code"],)
    assert [request for request in run.requests if "system" not in request and "web_search" in str(request)] == []
    assert run.traffic.removed == ("tools web_search_20260209",)


def test_from_inside_parallel_calls_cannot_pass_the_limit(run_agent):
    script = f"{DEFINE_POST}for n in $(seq 40); do post /tmp/plain & done; wait"
    # Only output is priced. The first reply leaves room for a few of the script's, which take 8 tokens each.
    limit = len(script) // 4 + 80
    run = run_agent("claude-code", lambda request: [] if request["system"] == "mine" else [script], limit=limit)
    assert run.client.stopped == "asked"
    assert 2 <= len(run.requests) < 12
    assert limit <= run.traffic.microdollars < limit + 10


def test_a_token_is_refused_once_its_attempt_is_over(tmp_path):
    repo = Repo(tmp_path / "repo")
    commit = repo.commit("Start", CLIENT_SETTINGS)
    statuses = []
    with (
        git_trees.open_tree_store([repo.path / ".git/objects"]) as trees,
        scripted.serve_provider([], KEY) as upstream,
    ):
        route = Route(PROVIDERS["anthropic"], upstream.origin, KEY, MODELS["claude-code"], Prices())
        first = GatewaySession(route)
        second = GatewaySession(route)
        with plain_bench(trees, commit).open_agent_sandbox() as agent_sandbox:
            for session in (first, second):
                with server.serve_gateway(session) as socket:
                    command = Command(
                        ["bash", "-c", f"{DEFINE_POST}post /tmp/plain"], {"T": first.token}, ports={8787: socket}
                    )
                    statuses.append(agent_sandbox.sandbox.run(command).stdout)
    assert statuses == [b"200\n", b"401\n"]
    assert len(upstream.requests) == 1


def test_an_option_reaches_its_client_and_a_variable_its_shell(run_agent):
    options = {"append-system-prompt": "Mind the gap", "OUR_WORD": "two"}
    run = run_agent("claude-code", ["echo $OUR_WORD >made.txt"], options=options)
    assert run.added == ["two"]
    assert "Mind the gap" in str(run.requests[0]["system"])


@slow
def test_another_version_is_fetched_by_the_registry_s_hash_and_an_unknown_one_refused(run_agent):
    run = run_agent("copilot", ["/opt/client/copilot --version | head -1 >made.txt"], version="1.0.92")
    assert "1.0.92" in run.added[0]
    with pytest.raises(Refusal, match=r"Codex has no version 3\.10 "):
        installer.require_version(CLIENTS["codex"], "3.10")


def test_an_agent_reaches_an_approved_host_and_no_other(run_agent):
    get = r"""get() { printf 'GET http://localhost:%s/ HTTP/1.0\r\n\r\n' $1 | socat -t9 - TCP:${http_proxy#http://},shut-none | head -1 | cut -d' ' -f2; }"""
    with (
        socket_servers.serve_on_loopback(Hello) as private_allowed,
        socket_servers.serve_on_loopback(Hello) as private_forbidden,
        socket_servers.serve_on_loopback(Hello) as unapproved,
    ):
        approved = {f"localhost:{private_allowed}": True, f"localhost:{private_forbidden}": False}
        run = run_agent(
            "claude-code",
            [f"{get}; for port in {private_allowed} {private_forbidden} {unapproved}; do get $port; done >made.txt"],
            approved=approved,
        )
    assert run.added == ["200", "403", "403"]
    assert run.provider_failure == ""
