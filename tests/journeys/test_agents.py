"""The MCP and A2A SDKs' own clients, and the real coding clients, call the tools of a real server."""

import html
import json
import os
import re
import select
import signal
import socket
import socketserver
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from a2a import types
from a2a.utils.errors import TaskNotFoundError
from mcp import StdioServerParameters

from fullbench.agent_api.registry import all_tools
from fullbench.workspaces.api_tokens import _digest
from sandboxes.backends import open_sandbox
from sandboxes.clients import CLIENTS, installer
from sandboxes.gateway import server as gateway
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.network import socket_servers
from sandboxes.protocol import Command, SandboxPlan
from sandboxes.providers.pricing import Prices
from sandboxes.providers.table import PROVIDERS
from sandboxes.scripted import provider as scripted
from tests.sandboxes.clients.test_clients import KEY, MODELS
from tests.support import agents
from tests.support.cli import first_json

EVERY_SCOPE = ["fullbench:read", "fullbench:write", "fullbench:publish"]


@contextmanager
def site(cli, command="serve"):
    """Serves the site, and yields its URL and an HTTP client that is signed in as the local user."""
    with (
        cli.background(command, "--port", 0, "--json") as server,
        httpx.Client(follow_redirects=True, timeout=60) as browser,
    ):
        started = first_json(server)
        browser.get(started["sign_in"])
        yield started["url"], browser


def submit(browser, url, **fields):
    hidden = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', browser.get(url).text))
    return browser.post(url, data=hidden | fields).raise_for_status().text


def token_in_a_new_team(call, browser, name):
    created = submit(
        browser, call("create_team", name=name)["tokens_url"], do="create", name="Agent", scopes=EVERY_SCOPE
    )
    return re.search(r"fbt_\w{48}", created)[0]


def run(call, benchmark, entrant):
    """Starts a run twice at once with one idempotency key, which must give one run."""
    order = {**benchmark, "entrants": [entrant]}
    order |= {"confirmed_estimate": call("estimate_public_benchmark_run", **order)["confirmed_estimate"]}
    with ThreadPoolExecutor(2) as pool:
        twice = pool.map(lambda _: call("start_public_benchmark_run", **order, idempotency_key="once"), range(2))
        assert [each["run"] for each in twice] == [1, 1]


def with_a_person(call, browser, handle, tool, **arguments):
    """Calls a tool that first needs a person to make the creator profile in the browser."""
    refused = call(tool, **arguments)["error"]
    assert refused["code"] == "human_action_required"
    submit(browser, refused["url"], do="save", handle=handle, name=handle, agrees="on")
    return call(tool, **arguments)


def create_and_publish(cli, call, browser):
    benchmark = {
        "benchmark_id": call("create_public_benchmark", repository="acme/calc", since="2026-01-01")["benchmark_id"]
    }
    steps = agents.follow_until(call, **benchmark, tool="estimate_public_benchmark_run")
    assert steps == ["infer_public_task_spec", "approve_task_specs", "validate_task", "freeze_public_benchmark_version"]
    run(call, benchmark, "codex:scripted-owl")
    agents.follow_until(call, **benchmark, tool="publish_public_benchmark")
    results = call("get_public_benchmark_run", **benchmark)
    assert results["state"] == "finished"
    assert sum(results["attempts"].values()) == 12
    assert cli.sql("SELECT count(*) FROM runs_run") == [(1,)]
    page = with_a_person(call, browser, "makers", "publish_public_benchmark", **benchmark, address="calc", title="Calc")
    assert page["state"] == "live"
    assert cli.json("verify", page["url"])["digest"] == page["digest"]
    return benchmark, page


@pytest.mark.slow
def test_the_mcp_client_publishes_a_page_and_contributes_to_it_through_a_fork(at):
    cli = at("installed")
    with site(cli) as (url, browser):
        with agents.over_mcp(url, cli.run("token").stdout.strip()) as call:
            listed = call.wait_for(call.client.list_tools).tools
            assert {each.name: each.annotations.read_only_hint for each in listed} == {
                name: tool.is_read_only for name, tool in all_tools().items()
            }
            tokens = [token_in_a_new_team(call, browser, name) for name in ("Makers", "Guests")]
        with agents.over_mcp(url, tokens[0]) as creator, agents.over_mcp(url, tokens[1]) as contributor:
            benchmark, page = create_and_publish(cli, creator, browser)
            assert contributor("get_public_benchmark", **benchmark)["error"]["code"] == "not_found"
            fork = {"benchmark_id": contributor("fork_public_benchmark", address=page["url"])["benchmark_id"]}
            assert (
                agents.follow_until(contributor, **fork, tool="estimate_public_benchmark_run")[0]
                == "prepare_public_benchmark_fork"
            )
            run(contributor, fork, "codex:scripted-wren")
            agents.follow_until(contributor, **fork, tool="contribute_public_benchmark")
            contribution = with_a_person(contributor, browser, "guests", "contribute_public_benchmark", **fork)
            assert creator(
                "set_contribution_ranking", **benchmark, contribution_id=contribution["contribution_id"], ranked=True
            )["is_ranked"]
            assert "1 ranked" in cli.run("verify", page["url"]).stdout
            assert contributor("withdraw_contribution", **fork)["is_withdrawn"]
            assert not creator("withdraw_public_benchmark", **benchmark)["is_live"]


@pytest.mark.slow
def test_the_a2a_client_publishes_a_page(at):
    cli = at("installed")
    with site(cli) as (url, browser):
        with agents.over_a2a(url, cli.json("token")["token"]) as call:
            token = token_in_a_new_team(call, browser, "Makers")
        with agents.over_a2a(url, token) as call:
            create_and_publish(cli, call, browser)


def test_a2a_keeps_its_tasks_across_a_restart_for_their_own_token_and_keeps_no_secret(at, capfd):
    cli = at("published")
    token, other = (cli.json("token")["token"] for _ in range(2))
    request = {"tool": "add_provider_key", "arguments": {"provider": "openai", "key": KEY}}
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": json.dumps(request)}]}
    with site(cli, "web") as (url, _), agents.over_a2a(url, token) as call:

        def send(params, **more):
            body = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": params, **more}
            return httpx.post(
                f"{url}/a2a", json=body, headers={"Authorization": f"Bearer {token}", "A2A-Version": "1.0"}
            )

        wrong = [{"message": message | {"parts": parts}} for parts in ({"data": request}, json.dumps(request))]
        for refused in (*map(send, [*wrong, [request]]), send(request, jsonrpc="1")):
            assert KEY not in refused.text
            assert refused.json()["error"]["data"][0]["code"] == "bad_request"
        sent = send({"message": message})
        assert KEY not in sent.text
        assert KEY[-4:] in sent.text
        created = call("create_api_token", name="Another", scopes=["read"])["token"]
        assert call("get_public_benchmark", benchmark_id=1)["next_step"] is None
        assert call("get_public_benchmark", benchmark_id=2)["error"]["code"] == "not_found"
    stored_tasks = b"".join(document for (document,) in cli.sql("SELECT document FROM tools_agenttask"))
    assert KEY.encode() not in stored_tasks
    assert created.encode() not in stored_tasks
    assert KEY not in capfd.readouterr().err
    asked = types.GetTaskRequest(id=sent.json()["result"]["task"]["id"])
    with site(cli, "web") as (url, _), agents.over_a2a(url, token) as call, agents.over_a2a(url, other) as stranger:
        assert call.wait_for(call.client.get_task, asked).status.state == types.TaskState.TASK_STATE_COMPLETED
        first = call.wait_for(call.client.list_tasks, types.ListTasksRequest(page_size=2))
        rest = call.wait_for(call.client.list_tasks, types.ListTasksRequest(page_token=first.next_page_token))
        assert first.total_size == 3
        assert len(first.tasks) == 2
        assert [task.id for task in rest.tasks] == [asked.id]
        with pytest.raises(TaskNotFoundError):
            stranger.wait_for(stranger.client.get_task, asked)


def test_a_request_that_may_not_reach_a_tool_gets_a_status_and_a_code(at):
    cli = at("installed")
    good, revoked = (cli.json("token", "--scope", "read")["token"] for _ in range(2))
    cli.sql("DELETE FROM workspaces_apitoken WHERE digest = ?", _digest(revoked))
    bearer = {"Authorization": f"Bearer {good}"}
    with site(cli, "web") as (url, _):
        for path in ("/mcp", "/a2a/"):
            for headers, body, status, code in [
                ({}, b"{}", 401, "bad_token"),
                ({"Authorization": f"Bearer {revoked}"}, b"{}", 401, "bad_token"),
                (bearer | {"Origin": "https://example.org"}, b"{}", 403, "wrong_origin"),
                (bearer | {"Host": "example.org"}, b"{}", 421, "wrong_host"),
                (bearer, bytes(3 * 2**20), 413, "request_too_large"),
            ]:
                answer = httpx.post(url + path, content=body, headers=headers, timeout=60)
                assert answer.status_code == status
                assert answer.json()["error"]["data"]["code"] == code
        with agents.over_mcp(url, good) as call:
            assert call("rename_workspace", name="Mine")["error"]["code"] == "scope_required"


def test_over_stdio_the_work_is_done_with_no_server(at):
    cli = at("installed")
    with agents.over_stdio(StdioServerParameters(command=cli.program, args=["mcp"], env=os.environ | cli.env)) as call:
        created = call("create_public_benchmark", repository="acme/calc", since="2026-01-01")
        agents.follow_until(call, created["benchmark_id"], "infer_public_task_spec")
        assert call("list_public_commits", benchmark_id=created["benchmark_id"], only_eligible=True)["total"] == 2


def test_over_stdio_a_token_in_a_file_limits_the_agent_and_a_missing_one_is_refused(at, tmp_path):
    cli = at("installed")
    file = tmp_path / "token"
    assert "names no file" in cli.run("mcp", status=1, FULLBENCH_TOKEN_FILE=str(file)).stderr
    for name in ("FULLBENCH_TOKEN", "FULLBENCH_TOKEN_FILE"):
        assert "TOKEN is empty" in cli.run("mcp", status=1, **{name: ""}).stderr
    assert "holds no API token" in cli.run("mcp", status=1, FULLBENCH_TOKEN=str(file)).stderr
    file.write_text(f'FULLBENCH_TOKEN="{cli.json("token", "--scope", "read")["token"]}"\n')
    env = os.environ | cli.env | {"FULLBENCH_TOKEN_FILE": str(file)}
    with agents.over_stdio(StdioServerParameters(command=cli.program, args=["mcp", "--no-workers"], env=env)) as call:
        assert call("rename_workspace", name="Mine")["error"]["code"] == "scope_required"


@pytest.mark.parametrize("receiver", ["any thread", "another thread"])
def test_the_stdio_server_ends_on_a_signal_while_its_input_is_open(at, receiver):
    cli = at("installed")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([cli.program, "mcp"], **pipes, **cli.options()) as server:
        print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"}), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["id"] == 1
        if receiver == "any thread":
            server.terminate()
        else:
            # Linux prefers the thread whose id is given. The first after the main one lasts as long as the server.
            _, second, *_ = os.listdir(f"/proc/{server.pid}/task")
            os.kill(int(second), signal.SIGTERM)
        assert server.wait(60) == 130


def relay_to(port):
    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as server:
                other = {self.request: server, server: self.request}
                while data := (ready := select.select(list(other), [], [])[0][0]).recv(2**16):
                    other[ready].sendall(data)

    return socket_servers.serve_on_unix_socket(Relay)


@pytest.mark.parametrize("name", ["claude-code", pytest.param("codex", marks=pytest.mark.slow)])
def test_a_real_client_is_set_up_by_the_page_s_snippet_and_sees_the_tools(at, name):
    cli = at("published")
    client = CLIENTS[name]
    script = ['mcp__fullbench__get_public_benchmark {"benchmark_id": 1}'] if name == "claude-code" else []
    with site(cli, "web") as (url, browser), scripted.serve_provider(script, KEY) as provider:
        # The server loads its SDK on first use, and a client waits only so long before it lists its tools.
        with agents.over_mcp(url, cli.json("token")["token"]) as call:
            assert call("get_credits")["balance"] == 0
        snippet = html.unescape(
            re.search(rf'<pre id="{name}">(.*?)</pre>', browser.get(f"{url}/workspaces/1/tokens").text)[1]
        )
        session = GatewaySession(Route(PROVIDERS[client.provider], provider.origin, KEY, MODELS[name], Prices(), None))
        port = httpx.URL(url).port
        usual = client.invocation(MODELS[name], "", gateway.URL, session.token, session.route.provider.wire)
        # In an attempt it is kept from all MCP servers.
        argv = [
            word for word in usual.argv if word not in ("--safe-mode", "--strict-mcp-config", "--setting-sources=user")
        ]
        variables = {**usual.variables, "FULLBENCH_TOKEN": cli.json("token")["token"]}
        with (
            open_sandbox(SandboxPlan(layers=installer.client_layers(client))) as box,
            gateway.serve_gateway(session) as gateway_socket,
            relay_to(port) as relay,
        ):
            ports = {gateway.PORT: gateway_socket, port: relay}
            added = box.run(
                Command(
                    ["sh", "-ec", f"git init -q; PATH={os.path.dirname(argv[0])}:$PATH; {snippet}"],
                    variables,
                    ports=ports,
                )
            )
            done = box.run(Command(argv, variables, stdin=b"How does calc stand?", seconds=120, ports=ports))
    assert added.ok is True, added.log + done.log
    assert done.ok is True, added.log + done.log
    assert cli.sql("SELECT count(used_at) FROM workspaces_apitoken") == [(2,)]
    if script:
        offered = set(json.loads(done.stdout.splitlines()[0])["tools"])
        assert {f"mcp__fullbench__{tool}" for tool in all_tools()} - offered == set(), done.stdout[:2000]
        assert "https://github.com/acme/calc" in str(provider.requests[-1]["messages"])
