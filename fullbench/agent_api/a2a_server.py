"""The registry as an A2A agent. A message names one tool, and its task ends with that tool's result."""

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
from fullbench.agent_api.a2a_task_store import DatabaseStore
from fullbench.agent_api.registry import all_tools
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.util import json_limits
from fullbench.workspaces.api_tokens import Caller

_JSON = "application/json"
_MALFORMED = {
    -32700: "That is not JSON.",
    -32600: "That is not a JSON-RPC 2.0 request.",
    -32602: "Its params do not fit its method.",
}
_HOW = 'Send one data part: {"tool": NAME, "arguments": {...}}.'


class _Holder(User):
    """The SDK keeps one user's tasks from another by this name."""

    def __init__(self, caller: Caller) -> None:
        self._name = str(caller.token_id)

    @property
    def is_authenticated(self) -> bool:
        return True

    @property
    def user_name(self) -> str:
        return self._name


class _Contexts(DefaultServerCallContextBuilder):
    def build(self, request: Request) -> ServerCallContext:
        context = super().build(request)
        context.state[router.CALLER] = request.scope[router.CALLER]
        return context

    def build_user(self, request: Request) -> User:
        return _Holder(request.scope[router.CALLER])


class _Executor(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        """The task is told of only once it has ended, so none is ever left half done."""
        assert context.message
        try:
            name, arguments = _request_in(context.message)
        except Refusal as refusal:
            name, result = "", dispatch.error_of(refusal)
        else:
            caller = context.call_context.state[router.CALLER]
            result = await dispatch.off_the_loop(dispatch.call_tool, lambda: caller, name, arguments)
        # Or the SDK would send it back as the task's history, with any key in it.
        del context.message.parts[:]
        if "error" not in result and all_tools()[name].is_secret:
            await event_queue.enqueue_event(new_data_message(result, _JSON, context.context_id))
            return
        task = types.Task(id=context.task_id, context_id=context.context_id)
        task.status.timestamp.GetCurrentTime()
        if "error" in result:
            task.status.state = types.TaskState.TASK_STATE_FAILED
            task.status.message.CopyFrom(new_data_message(result, _JSON, task.context_id, task.id))
        else:
            task.status.state = types.TaskState.TASK_STATE_COMPLETED
            task.artifacts.append(new_data_artifact(name, result, _JSON))
        await event_queue.enqueue_event(task)

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        raise TaskNotCancelableError


def application() -> ASGIApp:
    card = _card()
    handler = DefaultRequestHandler(_Executor(), DatabaseStore(), card)
    [route] = create_jsonrpc_routes(handler, router.A2A_PATH, _Contexts())

    async def answer(request: Request) -> Response:
        return _without_echo(await route.endpoint(request))

    calls = Route(router.A2A_PATH, answer, methods=["POST"])
    return Router([calls, *create_agent_card_routes(card, card_url=router.CARD_PATH)])


def _without_echo(response: Response) -> Response:
    """The SDK repeats what it could not parse, and that may hold a key."""
    said = json.loads(bytes(response.body)) if isinstance(response, JSONResponse) else {}
    if (code := said.get("error", {}).get("code")) not in _MALFORMED:
        return response
    refusal = Refusal(Code.BAD_REQUEST, _MALFORMED[code], f"Follow A2A 1.0, where `parts` is a list. {_HOW}")
    error = {"code": code, "message": str(refusal), "data": [dispatch.error_of(refusal)["error"]]}
    return JSONResponse(said | {"error": error}, response.status_code)


def _request_in(message: types.Message) -> tuple[str, Any]:
    """From a data part, or from JSON in a text part."""
    found = get_data_parts(message.parts)
    for part in message.parts:
        json_limits.require_at_most(part.text, dispatch.MOST_VALUES // len(message.parts))
        with suppress(ValueError, RecursionError):
            found.append(json.loads(part.text))
    asked = [each for each in found if isinstance(each, dict) and isinstance(each.get("tool"), str)]
    if len(asked) != 1 or not asked[0]["tool"] or set(asked[0]) - {"tool", "arguments"}:
        raise Refusal(Code.BAD_REQUEST, "This agent takes tool calls, and not prose.", _HOW)
    return asked[0]["tool"], _with_whole_numbers(asked[0].get("arguments"))


def _with_whole_numbers(value: Any) -> Any:
    """A data part has only floats."""
    if isinstance(value, dict):
        return {name: _with_whole_numbers(each) for name, each in value.items()}
    if isinstance(value, list):
        return list(map(_with_whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _card() -> types.AgentCard:
    origin = site.origin()
    bearer = types.HTTPAuthSecurityScheme(scheme="bearer", description="An API token of a workspace's.")
    skills = [
        types.AgentSkill(
            id=tool.name,
            name=tool.name.replace("_", " ").capitalize(),
            description=f"{tool.description} Arguments, as JSON Schema: {json.dumps(tool.input_schema)}",
            tags=[tool.step.lower(), "reads" if tool.is_read_only else "writes", *tool.scopes],
        )
        for tool in all_tools().values()
    ]
    return types.AgentCard(
        name="Fullbench",
        description=f"{reference.INSTRUCTIONS} Each skill is a tool. {_HOW}",
        version=version("fullbench"),
        documentation_url=f"{origin}/llms.txt",
        supported_interfaces=[
            types.AgentInterface(url=origin + router.A2A_PATH, protocol_binding="JSONRPC", protocol_version="1.0")
        ],
        capabilities=types.AgentCapabilities(streaming=False, push_notifications=False),
        security_schemes={"token": types.SecurityScheme(http_auth_security_scheme=bearer)},
        security_requirements=[types.SecurityRequirement(schemes={"token": types.StringList()})],
        default_input_modes=[_JSON],
        default_output_modes=[_JSON],
        skills=skills,
    )
