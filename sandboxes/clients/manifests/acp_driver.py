"""Runs inside the sandbox: gives the prompt on standard input to an agent over the Agent Client Protocol.

    python acp_driver.py SERVERS_FILE PROGRAM [ARGUMENT…]

It allows whatever the agent asks for, and offers no files or terminals of its own, so the agent uses its own tools.
"""

import asyncio
import json
import os
import sys
from pathlib import Path
from typing import Any

import acp
from acp import schema

_MAX_MESSAGE_BYTES = 2**26


class Approver:
    """The editor's side of the protocol, with nobody at the keyboard."""

    async def request_permission(self, options: list[Any], **other: Any) -> Any:
        chosen = next((option for option in options if option.kind == "allow_once"), options[0])
        outcome = schema.AllowedOutcome(outcome="selected", option_id=chosen.option_id)
        return schema.RequestPermissionResponse(outcome=outcome)

    async def session_update(self, **other: Any) -> None:
        """Ignores the agent's progress, since the gateway writes the transcript."""


def describe_server(name: str, server: dict[str, Any]) -> Any:
    if "url" in server:
        headers = [schema.HttpHeader(name=key, value=value) for key, value in server["headers"].items()]
        return schema.HttpMcpServer(type="http", name=name, url=server["url"], headers=headers)
    variables = [schema.EnvVariable(name=key, value=value) for key, value in server["env"].items()]
    return schema.McpServerStdio(name=name, command=server["command"], args=server["args"], env=variables)


async def drive(servers_file: str, *argv: str) -> int:
    prompt = sys.stdin.read()
    servers = [describe_server(*item) for item in json.loads(Path(servers_file).read_text()).items()]
    options = {"limit": _MAX_MESSAGE_BYTES}
    async with acp.spawn_agent_process(Approver(), *argv, env=os.environ, transport_kwargs=options) as (agent, process):
        try:
            await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
            session = await agent.new_session(cwd=os.getcwd(), mcp_servers=servers)
            reply = await agent.prompt(
                session_id=session.session_id, prompt=[schema.TextContentBlock(type="text", text=prompt)]
            )
        except (acp.RequestError, ConnectionError) as error:
            print(f"The agent failed over ACP: {error} {getattr(error, 'data', None) or ''}", file=sys.stderr)
        else:
            print(f"The agent stopped: {reply.stop_reason}.", file=sys.stderr)
            return 0
    # The exit code says whether a signal or a missing command ended the agent.
    status = process.returncode or 1
    return int(128 - status if status < 0 else status)


if __name__ == "__main__":
    sys.exit(asyncio.run(drive(*sys.argv[1:])))
