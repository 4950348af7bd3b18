"""Serves the tools as an MCP server, over HTTP or over stdin and stdout."""

import json
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.types import ASGIApp, Receive, Scope, Send

from fullbench.agent_api import dispatch, reference, router
from fullbench.agent_api.registry import Tool, all_tools
from fullbench.workspaces.api_tokens import Caller


def create_application() -> ASGIApp:
    """Returns the ASGI application for /mcp."""
    server = _create_server(lambda context: context.request.scope[router.CALLER_KEY])

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        # Nothing lasts from one request to the next, so any process can take any, and no lifespan is needed.
        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    return application


async def serve_stdio(find_caller: Callable[[], Caller]) -> None:
    """Serves the agent tools over MCP on stdin and stdout, until stdin closes.

    `find_caller` returns the member and the scopes to act with, and is called afresh for each tool call.
    """
    server = _create_server(lambda context: find_caller())
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def _create_server(find_caller: Callable[[Any], Caller]) -> Server[Any]:
    async def list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_tool_list())

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        result = await dispatch.run_in_thread(
            dispatch.call_tool, partial(find_caller, context), params.name, params.arguments
        )
        text = types.TextContent(type="text", text=json.dumps(result, ensure_ascii=False))
        if "error" in result:
            # An error is sent only as text, since clients check structured content against the output schema.
            return types.CallToolResult(content=[text], is_error=True)
        return types.CallToolResult(content=[text], structured_content=result)

    return Server(
        "fullbench",
        version=version("fullbench"),
        instructions=reference.INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


@cache
def _tool_list() -> list[types.Tool]:
    return [_describe(tool) for tool in all_tools().values()]


def _describe(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.input_schema,
        output_schema=tool.output_schema,
        annotations=types.ToolAnnotations(
            read_only_hint=tool.is_read_only, destructive_hint=tool.is_destructive or tool.spends
        ),
    )
