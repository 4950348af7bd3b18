"""Serves the agent tools over the A2A protocol.

Each A2A message names one tool, and starts an A2A task that ends with that tool's result.
"""

import json
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from a2a import types
from a2a.auth.user import User
from a2a.helpers.proto_helpers import get_data_parts, new_data_artifact, new_data_message
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.context import ServerCallContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.routes.common import DefaultServerCallContextBuilder
from a2a.utils.errors import TaskNotCancelableError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp

from fullbench.agent_api import dispatch, reference, router
from fullbench.agent_api.a2a_task_store import DatabaseTaskStore
from fullbench.agent_api.error_results import error_result
from fullbench.agent_api.registry import Tool, all_tools
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.util import json_limits
from fullbench.workspaces.api_tokens import Caller

_JSON = "application/json"
# Our own messages for JSON-RPC's errors about a malformed request, by their codes.
_MALFORMED_MESSAGES = {
    -32700: "That is not JSON.",
    -32600: "That is not a JSON-RPC 2.0 request.",
    -32602: "Its params do not fit its method.",
}
_HOW_TO_CALL = 'Send one data part: {"tool": NAME, "arguments": {...}}.'


def create_application() -> ASGIApp:
    """Returns the ASGI application for /a2a and the agent card."""
    card = _agent_card()
    handler = DefaultRequestHandler(_ToolExecutor(), DatabaseTaskStore(), card)
    [sdk_route] = create_jsonrpc_routes(handler, router.A2A_PATH, _CallContextBuilder())

    async def endpoint(request: Request) -> Response:
        return _without_echo(await sdk_route.endpoint(request))

    call_route = Route(router.A2A_PATH, endpoint, methods=["POST"])
    return Router([call_route, *create_agent_card_routes(card, card_url=router.CARD_PATH)])


class _TokenUser(User):
    """A user of the A2A SDK, named by the id of an API token. The SDK keeps users' A2A tasks apart by that name."""

    def __init__(self, caller: Caller) -> None:
        self._name = str(caller.token_id)

    @property
    def is_authenticated(self) -> bool:
        return True

    @property
    def user_name(self) -> str:
        return self._name


class _CallContextBuilder(DefaultServerCallContextBuilder):
    """A builder that passes the caller, whom the router has authenticated, on to the executor and the task store."""

    def build(self, request: Request) -> ServerCallContext:
        context = super().build(request)
        context.state[router.CALLER_KEY] = request.scope[router.CALLER_KEY]
        return context

    def build_user(self, request: Request) -> User:
        return _TokenUser(request.scope[router.CALLER_KEY])


class _ToolExecutor(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        """Calls the agent tool that an A2A message names, and puts the result on `event_queue` as a finished A2A task.

        No A2A task is ever left open, since it is reported only once the call has ended. A result that holds a secret
        is sent as an A2A message instead, because messages are not stored.
        """
        assert context.message
        name = ""
        try:
            name, arguments = _parse_tool_call(context.message)
        except Refusal as refusal:
            result = error_result(refusal)
        else:
            caller = context.call_context.state[router.CALLER_KEY]
            result = await dispatch.run_in_thread(dispatch.call_tool, lambda: caller, name, arguments)
        # The SDK would send the message back as the task's history, with any key that is in it.
        del context.message.parts[:]
        if "error" not in result and all_tools()[name].is_secret:
            # Unlike a task, a message is not stored.
            await event_queue.enqueue_event(new_data_message(result, _JSON, context.context_id))
        else:
            await event_queue.enqueue_event(_finished_task(context, name, result))

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise TaskNotCancelableError


def _finished_task(context: RequestContext, tool_name: str, result: dispatch.Json) -> types.Task:
    task = types.Task(id=context.task_id, context_id=context.context_id)
    task.status.timestamp.GetCurrentTime()
    if "error" in result:
        task.status.state = types.TaskState.TASK_STATE_FAILED
        task.status.message.CopyFrom(new_data_message(result, _JSON, task.context_id, task.id))
    else:
        task.status.state = types.TaskState.TASK_STATE_COMPLETED
        task.artifacts.append(new_data_artifact(tool_name, result, _JSON))
    return task


def _without_echo(response: Response) -> Response:
    """Replaces the A2A SDK's error response for a malformed request with an error that does not quote the request.

    A quoted request could reveal a secret key. Any other response is returned unchanged.
    """
    body = json.loads(bytes(response.body)) if isinstance(response, JSONResponse) else {}
    code = body.get("error", {}).get("code")
    if code not in _MALFORMED_MESSAGES:
        return response
    refusal = Refusal(
        Code.BAD_REQUEST, _MALFORMED_MESSAGES[code], "Follow A2A 1.0, where `parts` is a list.", _HOW_TO_CALL
    )
    error = {"code": code, "message": str(refusal), "data": [error_result(refusal)["error"]]}
    return JSONResponse(body | {"error": error}, response.status_code)


def _parse_tool_call(message: types.Message) -> tuple[str, Any]:
    """Returns the name and the arguments of the agent tool that an A2A message calls.

    The call may be in a data part of the message, or be JSON in a text part. Refuses unless there is exactly one call.
    """
    documents = get_data_parts(message.parts)
    for part in message.parts:
        json_limits.require_at_most(part.text, dispatch.MAX_VALUES // len(message.parts))
        with suppress(ValueError, RecursionError):
            documents.append(json.loads(part.text))
    calls = [data for data in documents if isinstance(data, dict) and isinstance(data.get("tool"), str)]
    if len(calls) != 1 or not calls[0]["tool"] or set(calls[0]) - {"tool", "arguments"}:
        raise Refusal(Code.BAD_REQUEST, "This agent takes tool calls, and not prose.", _HOW_TO_CALL)
    return calls[0]["tool"], _restore_integers(calls[0].get("arguments"))


def _restore_integers(value: Any) -> Any:
    """Converts whole floats to integers throughout a tool call's arguments.

    The A2A SDK delivers every number in a message's structured data as a float.
    """
    if isinstance(value, dict):
        return {name: _restore_integers(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_restore_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _agent_card() -> types.AgentCard:
    origin = site.origin()
    bearer = types.HTTPAuthSecurityScheme(scheme="bearer", description="An API token of a workspace's.")
    interface = types.AgentInterface(url=origin + router.A2A_PATH, protocol_binding="JSONRPC", protocol_version="1.0")
    return types.AgentCard(
        name="Fullbench",
        description=f"{reference.INSTRUCTIONS} Each skill is a tool. {_HOW_TO_CALL}",
        version=version("fullbench"),
        documentation_url=f"{origin}/llms.txt",
        supported_interfaces=[interface],
        capabilities=types.AgentCapabilities(streaming=False, push_notifications=False),
        security_schemes={"token": types.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[types.SecurityRequirement(schemes={"token": types.StringList()})],
        default_input_modes=[_JSON],
        default_output_modes=[_JSON],
        skills=[_as_skill(tool) for tool in all_tools().values()],
    )


def _as_skill(tool: Tool) -> types.AgentSkill:
    return types.AgentSkill(
        id=tool.name,
        name=tool.name.replace("_", " ").capitalize(),
        description=f"{tool.description} Arguments, as JSON Schema: {json.dumps(tool.input_schema)}",
        tags=[tool.step.lower(), "reads" if tool.is_read_only else "writes", *tool.scopes],
    )
