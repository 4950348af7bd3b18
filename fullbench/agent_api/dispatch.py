"""Runs one call of an agent tool, whether it came over MCP or A2A.

The call is authorised and its arguments are validated. Repeating a call with the same idempotency key does not spend
money or credits again.
"""

import asyncio
import difflib
import json
import logging
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from django.db import close_old_connections
from django.urls import reverse
from pydantic import BaseModel, ValidationError

from fullbench.agent_api.error_results import database_unavailable, error_result
from fullbench.agent_api.models import Receipt
from fullbench.agent_api.registry import Tool, all_tools
from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.host import outages, site, sqlite_file
from fullbench.util import json_limits
from fullbench.util.values import digest_of
from fullbench.workspaces.api_tokens import Caller

logger = logging.getLogger(__name__)

Json = dict[str, Any]
T = TypeVar("T")

# The most JSON values in one request. The longest list that any tool takes has 1,000 items.
MAX_VALUES = 5000

_THREADS = 8
# The URL name of the workspace's page on which a person can fix the cause of a refusal.
_FIX_PAGES = {
    Code.INSUFFICIENT_CREDITS: "billing",
    Code.PAYMENT_REQUIRED: "billing",
    Code.NO_KEY: "provider-keys",
    Code.NO_ACCESS: "provider-keys",
}


def call_tool(find_caller: Callable[[], Caller], name: str, arguments: object) -> Json:
    """Authorises and runs one call of the named agent tool, and returns the tool's result as a JSON object.

    `find_caller` returns the member and the scopes to act with. A failure is not raised, but returned as an object
    whose only field is `error`.
    """
    try:
        return _authorize_and_run(find_caller(), name, arguments)
    except Refusal as refusal:
        return error_result(refusal)
    except Fault as fault:
        return error_result(Refusal(Code.INFRA_ERROR, str(fault), "Try again in a moment."))
    except Exception as error:
        database_problem = sqlite_file.explain(error)
        if database_problem:
            logger.error("%s %s", database_problem.message, database_problem.terminal_advice)
        if database_problem or outages.is_outage(error):
            return error_result(database_unavailable())
        logger.exception("The tool %s failed", name[:80])
        message = "Fullbench has a fault, which is in its log."
        return error_result(Refusal(Code.INTERNAL_ERROR, message, "Tell the operator."))


async def run_in_thread(function: Callable[..., T], *args: Any) -> T:
    """Runs a blocking function on a small pool of threads that keep their database connections, and returns its result.

    Once started, the function runs to its end even if the awaiting coroutine is cancelled.
    """

    def run() -> T:
        close_old_connections()
        try:
            return function(*args)
        finally:
            close_old_connections()

    return await asyncio.get_running_loop().run_in_executor(_thread_pool(), run)


@cache
def _thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_THREADS, "tools")


def _authorize_and_run(caller: Caller, name: str, raw_arguments: object) -> Json:
    tool = all_tools().get(name)
    if not tool:
        steps = (_suggest(name, all_tools()), "See /llms.txt.")
        raise Refusal(Code.UNKNOWN_TOOL, f"There is no tool {name[:80]!r}.", *steps)
    caller.require(tool.scopes)
    caller.member.require(tool.role, caller.member.workspace_id)
    arguments = _validate_arguments(tool, raw_arguments)
    try:
        if getattr(arguments, "idempotency_key", None):
            return _run_once(caller, tool, arguments)
        return _run(caller, tool, arguments)
    except Refusal as refusal:
        if page := _FIX_PAGES.get(refusal.code):
            refusal.url = site.origin() + reverse(page, args=[caller.member.workspace_id])
        raise


def _validate_arguments(tool: Tool, arguments: object) -> BaseModel:
    if isinstance(arguments, dict):
        schemas = tool.input_schema["properties"]
        # Models often send null for an argument that they mean to leave out.
        arguments = {
            name: _coerce(value, schemas.get(name, {})) for name, value in arguments.items() if value is not None
        }
    try:
        return tool.input.model_validate({} if arguments is None else arguments)
    except ValidationError as error:
        raise _bad_arguments(tool, error) from None


def _coerce(value: object, schema: Json) -> object:
    """Converts a tool argument that a model sent in a slightly wrong form into the form that its schema expects.

    A choice is put into lower case. Text given for a list is parsed as a JSON list, or else taken as a single item if
    it does not start with a bracket. Any other value is returned unchanged.
    """
    if not isinstance(value, str):
        return value
    alternatives = schema.get("anyOf", [schema])
    if any(alternative.get("type") == "array" for alternative in alternatives):
        if not value.lstrip().startswith("["):
            return [value]
        json_limits.require_at_most(value, MAX_VALUES)
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    if any("enum" in alternative for alternative in alternatives):
        return value.strip().lower()
    return value


def _bad_arguments(tool: Tool, error: ValidationError) -> Refusal:
    """Returns a refusal that lists the first few errors in a tool call's arguments.

    The arguments' values are left out, since any of them could be a secret key.
    """
    parameters = tool.input.model_fields
    sentences = []
    for problem in error.errors(include_input=False)[:5]:
        location = ".".join(map(str, problem["loc"]))[:60] or "arguments"
        sentences.append(f"{location}: {problem['msg']}.")
        if problem["type"] == "extra_forbidden":
            sentences.append(_suggest(str(problem["loc"][0]), parameters))
    step = f"{tool.name} takes: {', '.join(parameters) or 'no arguments'}."
    return Refusal(Code.BAD_ARGUMENT, " ".join(filter(None, sentences)), step)


def _run(caller: Caller, tool: Tool, arguments: BaseModel) -> Json:
    return tool.function(caller, **dict(arguments)).as_json()


def _run_once(caller: Caller, tool: Tool, arguments: BaseModel) -> Json:
    """Runs a tool call that has an idempotency key, or returns the stored result of an earlier call with that key.

    Refuses if the key was used with different arguments. Two calls that arrive together both run, which is safe because
    no action queues a job that is already queued.
    """
    as_json = arguments.model_dump(mode="json")
    request_digest = digest_of([tool.name, as_json])
    identity = {"workspace": caller.member.workspace, "key": as_json["idempotency_key"]}
    receipt, _ = Receipt.objects.get_or_create({"request": request_digest}, **identity)
    if receipt.request != request_digest:
        message = "That idempotency key was used with other arguments."
        raise Refusal(Code.IDEMPOTENCY_CONFLICT, message, "Make up a new one for a new order.")
    if receipt.result is not None:
        return dict(receipt.result)
    pending = Receipt.objects.filter(**identity, request=request_digest, result__isnull=True)
    try:
        result = _run(caller, tool, arguments)
    except Refusal:
        pending.delete()
        raise
    # The receipt is gone if the same call was sent again, and refused, while this one ran.
    Receipt.objects.get_or_create({"request": request_digest}, **identity)
    pending.update(result=result)
    return result


def _suggest(name: str, known: Iterable[str]) -> str:
    closest = difflib.get_close_matches(name[:80], list(known), 1)
    return f"Did you mean {closest[0]}?" if closest else ""
