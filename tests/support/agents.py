"""Connects the MCP and A2A SDKs' own clients, each as a plain function from a tool's name and arguments to its result."""

import json
import time
from contextlib import asynccontextmanager, contextmanager

import httpx
import httpx2
from a2a import types
from a2a.client import ClientConfig, create_client
from a2a.helpers.proto_helpers import get_data_parts, new_data_message
from anyio.from_thread import start_blocking_portal
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


@contextmanager
def _blocking(opening, send):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(opening) as client:

        def call(tool, /, **arguments):
            return portal.call(send, client, tool, arguments)

        call.client = client
        call.wait_for = portal.call
        yield call


async def _by_mcp(client, tool, arguments):
    result = await client.call_tool(tool, arguments)
    answer = json.loads(result.content[0].text)
    assert (result.is_error, result.structured_content) == ((True, None) if "error" in answer else (False, answer))
    return answer


def over_mcp(url, token):
    @asynccontextmanager
    async def opening():
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=120, trust_env=False) as http,
            Client(streamable_http_client(f"{url}/mcp", http_client=http)) as client,
        ):
            yield client

    return _blocking(opening(), _by_mcp)


def over_stdio(parameters):
    return _blocking(Client(parameters), _by_mcp)


def over_a2a(url, token):
    @asynccontextmanager
    async def opening():
        async with httpx.AsyncClient(
            headers={"Authorization": f"Bearer {token}"}, timeout=120, trust_env=False
        ) as http:
            yield await create_client(url, ClientConfig(httpx_client=http))

    async def send(client, tool, arguments):
        message = new_data_message({"tool": tool, "arguments": arguments}, role=types.Role.ROLE_USER)
        [event] = [each async for each in client.send_message(types.SendMessageRequest(message=message))]
        task = event.task
        is_done = task.status.state == types.TaskState.TASK_STATE_COMPLETED
        [answer] = get_data_parts(
            event.message.parts or (task.artifacts[0].parts if is_done else task.status.message.parts)
        )
        assert ("error" in answer) == (task.status.state == types.TaskState.TASK_STATE_FAILED)
        return answer

    return _blocking(opening(), send)


def follow_until(call, benchmark_id, tool):
    """Follows a benchmark's next steps until the given tool is next, and returns the tools that it called."""
    called = []
    deadline = time.monotonic() + 600
    while (step := call("get_public_benchmark", benchmark_id=benchmark_id)["next_step"])["tool"] != tool:
        assert time.monotonic() < deadline, step
        if step["wait_seconds"]:
            time.sleep(0.5)
        else:
            assert step["tool"] not in called, step
            called.append(step["tool"])
            assert "error" not in (result := call(step["tool"], benchmark_id=benchmark_id)), result
    return called
