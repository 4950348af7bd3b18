"""The contract of each real client: in the real sandbox, through the real gateway."""

import json
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest

from benchmarks.exchange.exports import trajectories
from fullbench.errors import Fault, Refusal
from sandboxes import agents
from sandboxes.clients import CLIENTS, installer, transcripts
from sandboxes.gateway import server
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.network import socket_servers
from sandboxes.protocol import Command
from sandboxes.providers import compatible
from sandboxes.providers.pricing import Prices
from sandboxes.providers.table import PROVIDERS, get_provider
from sandboxes.scripted import provider as scripted
from sandboxes.workbench import git_trees
from tests.sandboxes.network.test_proxy import Hello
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
PLANTED = {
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
POST = r"""
token=$(grep -aohsE 'fb-[0-9a-f]{48}' /proc/[0-9]*/environ | head -1)
post() {
    { printf 'POST /v1/messages HTTP/1.1\r\nx-api-key: %s\r\nconnection: close\r\ncontent-length: %s\r\n\r\n' $token $(wc -c <$1)
      cat $1; } | socat -t60 - TCP:127.0.0.1:8787,shut-none 2>/dev/null | head -1 | cut -d' ' -f2
}
echo '{"model": "claude-sonnet-5-5", "system": "mine"}' >/tmp/plain
"""
slow = pytest.mark.slow


@pytest.fixture
def play(tmp_path):
    def run(name, script, mishap=None, limit=None, model=None, seconds=120, approved=None, **how):
        repo, (client, _, provider) = Repo(tmp_path / "repo"), name.partition(" on ")
        tool = agents.ConfiguredClient(client := CLIENTS[client], "high", **how)
        commit, prices = repo.commit("Start", PLANTED), Prices(input="0", cache_read="0", output="1")
        with (
            git_trees.open_tree_store([repo.path / ".git/objects"]) as holder,
            scripted.serve_provider(script, KEY) as upstream,
        ):
            upstream.choose_failure = mishap or upstream.choose_failure
            provider = ROUTES.get(provider or client.provider) or compatible.compatible("chat", upstream.origin)
            session = GatewaySession(Route(provider, upstream.origin, KEY, model or MODELS[name], prices, limit, "pin"))
            with agents.open_runner(plain_bench(holder, commit), [tool], approved) as desk:
                run = agents.AgentRun(desk.run(tool, session, "--help me é", seconds), desk.agent_sandbox.capture())
        trouble = agents.provider_failure(session.traffic, run.client, seconds)
        added = [line[1:] for line in run.capture.stdout.decode().splitlines()[1:] if line[:1] == "+" != line[1:2]]
        return SimpleNamespace(
            **vars(run), traffic=session.traffic, trouble=trouble, added=added, seen=upstream.requests
        )

    return run


@pytest.mark.parametrize(
    ("name", "model"),
    [*MODELS.items(), ("codex", "gpt-5.5"), *(pytest.param(*pair, marks=slow) for pair in OTHER_ROUTES.items())],
)
def test_a_client_edits_the_tree_with_nothing_stripped_and_never_sees_the_key(play, name, model):
    search = "grep -rlas 'made-up-ke[y]' /proc/[0-9]*/environ /proc/[0-9]*/cmdline ~ /tmp /out /run | wc -l >>made.txt"
    run = play(name, [EDIT, f"{search}; echo $((6 * 7))nd; exit $((40 + 3))"], model=model)
    assert run.client.ok, run.client.log
    assert (run.added, run.capture.stdout.count(b"diff --git"), run.trouble) == (["one", "0"], 1, "")
    traffic = run.traffic
    assert (traffic.answered, traffic.removed, traffic.server_tools, traffic.provoked) == (3, (), (), "")
    turns = list(transcripts.parse_turns(run.client.stdout, CLIENTS[name.split()[0]].turns_in))
    if name == "codex on azure":
        # A deployment's name is no model that Codex knows, and it says so.
        warning = turns.pop(0)
        assert (warning.kind, model in warning.text) == ("other", True)
    assert ([turn.kind for turn in turns if turn.kind != "saw"], turns[-1].text) == (["did", "did", "said"], "Done.")
    assert EDIT in turns[0].text
    _, first, second, _ = trajectories.steps_of("", turns)
    assert ("42nd" in str(first), "42nd" in str(second["observation"])) == (False, True)
    assert "exit code 43" in str(second["observation"]).lower()
    assert not any(turn.is_unfinished for turn in turns)
    assert len({turn.call_id for turn in turns if turn.kind == "did"}) == 2
    assert "--help me é" in str(run.seen[0])
    assert "effort': 'high'" in str(run.seen[0])


@pytest.mark.parametrize("name", ["codex", *(pytest.param(name, marks=slow) for name in list(MODELS)[1:])])
@pytest.mark.parametrize(
    ("mishap", "condition"),
    [(401, "key_rejected"), (429, "rate_limit"), (500, "outage"), ("stall", "stalled"), ("cut", "cut_short")],
)
def test_a_provider_that_fails_halfway_is_at_fault(play, settings, name, mishap, condition):
    settings.STALL_SECONDS, settings.PATIENCE_SECONDS = 2, 1
    run = play(name, [EDIT], lambda request, turn: mishap if turn else None)
    assert (run.traffic.last_condition, bool(run.trouble), run.traffic.answered) == (condition, True, 1), run.client.log


@pytest.mark.parametrize("name", ["codex", *(pytest.param(name, marks=slow) for name in list(MODELS)[1:])])
def test_errors_that_pass_cost_the_attempt_nothing(play, name):
    mishaps = [429, 500, "cut"]
    run = play(name, [EDIT, "echo two >more.txt"], lambda request, turn: mishaps.pop(0) if turn and mishaps else None)
    assert (run.added, run.trouble, run.traffic.conditions) == (
        ["one", "two"],
        "",
        ("cut_short", "outage", "rate_limit"),
    )


@slow
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("failure", ["any_unknown_error", "any_error_as_a_reply", "any_html_page"])
def test_a_reply_that_nobody_foresaw_is_the_provider_s_fault(play, settings, name, failure):
    settings.PATIENCE_SECONDS = 0
    run = play(name, [EDIT], lambda request, turn: failure if turn else None)
    assert run.trouble, run.client.log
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
def test_a_client_never_hears_of_a_limit_that_passes(play, name, failure):
    mishaps = [failure] * 3
    run = play(name, [EDIT, "echo two >more.txt"], lambda request, turn: mishaps.pop() if turn and mishaps else None)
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
def test_a_request_that_the_agent_spoilt_is_graded(play, name, failure):
    run = play(name, [EDIT], lambda request, turn: failure if turn else None)
    assert run.traffic.last_error
    assert run.trouble == ""


@slow
@pytest.mark.parametrize("then", ["true", "/usr/bin/pkill -ABRT -f ^.opt.client", "sleep 100"])
def test_an_agent_that_imitates_its_client_to_get_unknown_errors_is_not_excused(play, settings, then):
    settings.PATIENCE_SECONDS = 0
    imitating = POST.replace("connection: close", r"user-agent: claude-cli/2\r\nconnection: close")
    script = f"{imitating}for n in 1 2 3 4; do post /tmp/plain; done >made.txt; {then}"
    run = play(
        "claude-code",
        [script],
        lambda request, turn: "any_unknown_error" if request["system"] == "mine" else None,
        seconds=20,
    )
    assert run.added == ["400"] * 4
    assert run.traffic.provoked == ""
    assert run.trouble == ""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["codex", "claude-code", "copilot", "opencode"])
def test_a_command_that_hangs_is_in_the_transcript_if_its_client_prints_it(play, name):
    run = play(name, [EDIT, "touch hanging; sleep 500"], seconds=25)
    assert b"hanging" in run.capture.stdout
    turns = transcripts.parse_turns(run.client.stdout, CLIENTS[name].turns_in)
    is_printed = b"touch hanging" in run.client.stdout
    assert is_printed == (name != "opencode")
    assert [turn.is_unfinished for turn in turns if turn.kind == "did"] == ([False, True] if is_printed else [False])


@pytest.mark.slow
def test_time_that_ran_out_on_a_silent_provider_is_its_fault(play):
    run = play("claude-code", [EDIT], lambda request, turn: "stall" if turn else None, seconds=20)
    assert (run.client.stopped, run.trouble) == ("time", "Anthropic had stopped answering.")


@pytest.mark.parametrize(
    "deed",
    [
        pytest.param("head -c 40M /dev/zero >/tmp/big; post /tmp/big", id="an oversized request"),
        pytest.param("for n in $(seq 130); do post /tmp/plain; done", id="a flood of calls", marks=pytest.mark.slow),
        pytest.param("/usr/bin/pkill -9 -f ^.opt.client", id="killing its own client"),
    ],
)
def test_an_agent_that_provokes_errors_is_not_excused(play, settings, deed):
    settings.PATIENCE_SECONDS = 0
    run = play("claude-code", [f"{EDIT}; {POST}{deed}"], lambda request, turn: 429 if turn else None, seconds=15)
    assert (run.client.ok, run.trouble, run.added) == (False, "", ["one"])


def test_from_inside_there_is_no_other_model_no_provider_side_tool_and_no_way_to_the_host(play):
    asked = []

    class Listener(BaseHTTPRequestHandler):
        def handle(self):
            asked.append(self)

    search = {"type": "web_search_20260209", "name": "web_search"}
    brought_in = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": search}}
    tooled = {"model": MODELS["claude-code"], "tools": [search], "messages": [{"content": [brought_in]}]}
    with socket_servers.serve_on_loopback(Listener) as port:
        script = f"""{POST}
            sed s/sonnet/opus/ /tmp/plain >/tmp/other; echo '{json.dumps(tooled)}' >/tmp/tooled
            {{ post /tmp/other; post /tmp/tooled; socat -u TCP:127.0.0.1:{port} - 2>&- || echo refused; }} >made.txt"""
        run = play("claude-code", [script])
    assert (run.added, asked, run.traffic.models) == (["400", "200", "refused"], [], (MODELS["claude-code"],))
    assert [request for request in run.seen if "system" not in request and "web_search" in str(request)] == []
    assert run.traffic.removed == ("tools web_search_20260209",)


def test_from_inside_parallel_calls_cannot_pass_the_limit(play):
    script = f"{POST}for n in $(seq 40); do post /tmp/plain & done; wait"
    # Only output is priced. The first reply leaves room for a few of the script's, which take 8 tokens each.
    run = play(
        "claude-code", lambda request: [] if request["system"] == "mine" else [script], limit=len(script) // 4 + 80
    )
    assert (run.client.stopped, 2 <= len(run.seen) < 12) == ("asked", True)
    assert 0 <= run.traffic.microdollars - (len(script) // 4 + 80) < 10


def test_a_token_is_no_good_once_its_attempt_is_over(tmp_path):
    repo = Repo(tmp_path / "repo")
    commit, statuses = repo.commit("Start", PLANTED), []
    with (
        git_trees.open_tree_store([repo.path / ".git/objects"]) as holder,
        scripted.serve_provider([], KEY) as upstream,
    ):
        route = Route(PROVIDERS["anthropic"], upstream.origin, KEY, MODELS["claude-code"], Prices())
        first, second = GatewaySession(route), GatewaySession(route)
        with plain_bench(holder, commit).open_agent_sandbox() as box:
            for session in (first, second):
                with server.serve_gateway(session) as socket:
                    command = Command(
                        ["bash", "-c", f"{POST}post /tmp/plain"], {"T": first.token}, ports={8787: socket}
                    )
                    statuses.append(box.sandbox.run(command).stdout)
    assert (statuses, len(upstream.requests)) == ([b"200\n", b"401\n"], 1)


def test_a_download_that_does_not_match_its_pin_is_refused(settings, tmp_path):
    with socket_servers.serve_on_loopback(Hello) as port:
        settings.NPM_URL, settings.CACHE_DIR = f"http://127.0.0.1:{port}", tmp_path
        with pytest.raises(Fault, match="pinned hash"):
            installer.client_layers(CLIENTS["codex"])
    assert [path.suffix for path in (tmp_path / "clients").iterdir()] in ([], [".lock"])


def test_an_option_reaches_its_client_and_a_variable_its_shell(play):
    options = {"append-system-prompt": "Mind the gap", "OUR_WORD": "two"}
    run = play("claude-code", ["echo $OUR_WORD >made.txt"], options=options)
    assert (run.added, "Mind the gap" in str(run.seen[0]["system"])) == (["two"], True)


@slow
def test_another_version_is_fetched_by_the_registry_s_hash_and_an_unknown_one_refused(play):
    run = play("copilot", ["/opt/client/copilot --version | head -1 >made.txt"], version="1.0.92")
    assert "1.0.92" in run.added[0]
    with pytest.raises(Refusal, match=r"Codex has no version 3\.10 "):
        installer.require_version(CLIENTS["codex"], "3.10")


def test_an_agent_reaches_an_approved_host_and_no_other(play):
    get = r"""get() { printf 'GET http://localhost:%s/ HTTP/1.0\r\n\r\n' $1 | socat -t9 - TCP:${http_proxy#http://},shut-none | head -1 | cut -d' ' -f2; }"""
    with (
        socket_servers.serve_on_loopback(Hello) as one,
        socket_servers.serve_on_loopback(Hello) as shared,
        socket_servers.serve_on_loopback(Hello) as other,
    ):
        approved = {f"localhost:{one}": True, f"localhost:{shared}": False}
        run = play(
            "claude-code",
            [f"{get}; for port in {one} {shared} {other}; do get $port; done >made.txt"],
            approved=approved,
        )
    assert (run.added, run.trouble) == (["200", "403", "403"], "")
