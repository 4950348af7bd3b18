"""The registry as an MCP server, over HTTP or stdio."""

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


def application() -> ASGIApp:
    server = _server(lambda context: context.request.scope[router.CALLER])

    async def answer(scope: Scope, receive: Receive, send: Send) -> None:
        # Nothing lasts from one request to the next, so any process can take any, and no lifespan is needed.
        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    return answer


async def serve_stdio(find_caller: Callable[[], Caller]) -> None:
    server = _server(lambda context: find_caller())
    async with stdio_server() as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


def _server(find_caller: Callable[[Any], Caller]) -> Server[Any]:
    async def list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=_listed())

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        result = await dispatch.off_the_loop(
            dispatch.call_tool, partial(find_caller, context), params.name, params.arguments
        )
        text = types.TextContent(type="text", text=json.dumps(result, ensure_ascii=False))
        if "error" in result:
            # Only as text, since clients hold structured content to the tool's output schema.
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
def _listed() -> list[types.Tool]:
    return list(map(_described, all_tools().values()))


def _described(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=tool.input_schema,
        output_schema=tool.output_schema,
        annotations=types.ToolAnnotations(
            read_only_hint=tool.is_read_only, destructive_hint=tool.is_destructive or tool.spends
        ),
    )
