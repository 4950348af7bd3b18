"""One call of a tool, whichever way it came."""

import asyncio
import difflib
import json
import logging
import re
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from django.db import close_old_connections
from django.urls import reverse
from pydantic import BaseModel, ValidationError

from fullbench.agent_api.models import Receipt
from fullbench.agent_api.registry import Tool, all_tools
from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.host import outages, site, sqlite_file
from fullbench.util import json_limits
from fullbench.util.text import sanitize
from fullbench.util.values import digest_of
from fullbench.workspaces.api_tokens import Caller

logger = logging.getLogger(__name__)

Json = dict[str, Any]
T = TypeVar("T")

# The longest list that any tool takes has 1,000 items.
MOST_VALUES = 5000

_THREADS = 8
_OTHERWISE = "The same call will be refused again. Check its arguments with a list or get tool, or tell the person."
# The workspace's page on which a person can mend each.
_PAGES = {
    Code.INSUFFICIENT_CREDITS: "billing",
    Code.PAYMENT_REQUIRED: "billing",
    Code.NO_KEY: "provider-keys",
    Code.NO_ACCESS: "provider-keys",
}
# A refusal's own next step may be a command to type.
_INSTEAD = {
    Code.NO_VERSION: "Call freeze_public_benchmark_version, and poll get_public_benchmark.",
    Code.NO_SPEC: "Call infer_public_task_spec.",
    Code.SPEC_LEAKS: "Reword it with edit_task_spec, or call exclude_commit.",
    Code.SPEC_TOO_THIN: "Say more with edit_task_spec, or call exclude_commit.",
    Code.COMMITS_UNDECIDED: "Do what get_public_benchmark gives as the next step, or call exclude_commit.",
    Code.MINING_UNFINISHED: "Poll get_public_benchmark, and do its next step.",
    Code.TOO_FEW_TASKS: "Ask the person whether to mine from an earlier date, or to choose another repository.",
    Code.ALREADY_EXISTS: "list_public_benchmarks has its benchmark_id.",
    Code.REPOSITORY_NOT_PUBLIC: "Check the address. For private code, call create_private_benchmark.",
    Code.NO_ACCESS: "Check the address, and have a token for its host added: at the url, or with add_provider_key.",
    Code.NO_TASKS: "Do what get_public_benchmark gives as the next step.",
    Code.TEAM_REQUIRED: "Use a token that was made in a team workspace.",
    Code.NO_KEY: "Ask the person to add one at the url, or to give you one for add_provider_key.",
    Code.NO_ENTRANTS: "Name some from list_models.",
    Code.MIXED_DEMO: "Call freeze_public_benchmark_version with `again`, and run them on the new version.",
    Code.ESTIMATE_CHANGED: "Get the estimate again, have it confirmed, and send its `confirmed_estimate`.",
    Code.NOBODY_RANKED: "Finish a run first, with start_public_benchmark_run.",
    Code.ALREADY_PUBLISHED: (
        "For other results or words, call freeze_public_benchmark_version with `again`. To put a withdrawn page back "
        "as it was, call withdraw_public_benchmark with `undo`."
    ),
    Code.IS_A_FORK: "Call contribute_public_benchmark.",
}
# These are used only where the refusal's own next step is nothing but a command.
_FOR_A_COMMAND = {Code.NOT_PUBLISHED: "Call publish_public_benchmark."}


async def off_the_loop(function: Callable[..., T], *args: Any) -> T:
    """On one of a few threads, each with one database connection. It runs to its end even if its caller goes away."""

    def work() -> T:
        close_old_connections()
        try:
            return function(*args)
        finally:
            close_old_connections()

    return await asyncio.get_running_loop().run_in_executor(_threads(), work)


def call_tool(find_caller: Callable[[], Caller], name: str, arguments: object) -> Json:
    """Its result, or else an object whose only field is `error`."""
    try:
        return _call(find_caller(), name, arguments)
    except Refusal as refusal:
        return error_of(refusal)
    except Fault as fault:
        return error_of(Refusal(Code.INFRA_ERROR, str(fault), "Try again in a moment."))
    except Exception as error:
        if problem := sqlite_file.explain(error):
            logger.error("%s", problem)
        if problem or outages.is_outage(error):
            return error_of(Refusal(Code.INFRA_ERROR, "The database did not answer.", "Try again in a moment."))
        logger.exception("The tool %s failed", name[:80])
        return error_of(
            Refusal(Code.INTERNAL_ERROR, "Fullbench has a fault, which is in its log.", "Tell the operator.")
        )


def error_of(refusal: Refusal) -> Json:
    own_step = refusal.advice or _FOR_A_COMMAND.get(refusal.code)
    step = _INSTEAD.get(refusal.code) or own_step or _OTHERWISE
    # A key may have been sent in the place of something that a refusal repeats.
    message = re.sub(r"\b(sk-|fbt_)[\w-]{12,}", "[a key]", sanitize(refusal.message))
    return {
        "error": {
            "code": refusal.code,
            "message": message,
            "next": sanitize(step),
            **({"url": refusal.url} if refusal.url else {}),
        }
    }


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_THREADS, "tools")


def _call(caller: Caller, name: str, arguments: object) -> Json:
    if not (tool := all_tools().get(name)):
        raise Refusal(
            Code.UNKNOWN_TOOL, f"There is no tool {name[:80]!r}.", f"{_nearest(name, all_tools())}See /llms.txt."
        )
    caller.require(tool.scopes)
    caller.member.require(tool.role, caller.member.workspace_id)
    given = _checked(tool, arguments)
    try:
        return _once(caller, tool, given) if getattr(given, "idempotency_key", None) else _run(caller, tool, given)
    except Refusal as refusal:
        if page := _PAGES.get(refusal.code):
            refusal.url = site.origin() + reverse(page, args=[caller.member.workspace_id])
        raise


def _checked(tool: Tool, arguments: object) -> BaseModel:
    fields = tool.input.model_fields
    if isinstance(arguments, dict):
        # Models often send null for what they mean to leave out.
        shapes = tool.input_schema["properties"]
        arguments = {
            name: _as_meant(value, shapes.get(name, {})) for name, value in arguments.items() if value is not None
        }
    try:
        return tool.input.model_validate({} if arguments is None else arguments)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, each['loc']))[:60] or 'arguments'}: {each['msg']}. "
            + (_nearest(str(each["loc"][0]), fields) if each["type"] == "extra_forbidden" else "")
            for each in error.errors(include_input=False)[:5]
        ]
        step = f"{tool.name} takes: {', '.join(fields) or 'no arguments'}."
        raise Refusal(Code.BAD_ARGUMENT, "".join(problems).strip(), step) from None


def _as_meant(value: object, schema: Json) -> object:
    """A choice in any case; and for a list, one item alone or the list as JSON text."""
    kinds = schema.get("anyOf", [schema])
    if not isinstance(value, str):
        return value
    if any(kind.get("type") == "array" for kind in kinds):
        if not value.lstrip().startswith("["):
            return [value]
        json_limits.require_at_most(value, MOST_VALUES)
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value.strip().lower() if any("enum" in kind for kind in kinds) else value


def _run(caller: Caller, tool: Tool, given: BaseModel) -> Json:
    return tool.function(caller, **dict(given)).as_json()


def _once(caller: Caller, tool: Tool, given: BaseModel) -> Json:
    """Two that arrive together both run. The actions behind them queue nothing that is queued already."""
    arguments = given.model_dump(mode="json")
    request = digest_of([tool.name, arguments])
    named = {"workspace": caller.member.workspace, "key": arguments["idempotency_key"]}
    receipt, _ = Receipt.objects.get_or_create({"request": request}, **named)
    if receipt.request != request:
        message = "That idempotency key was used with other arguments."
        raise Refusal(Code.IDEMPOTENCY_CONFLICT, message, "Make up a new one for a new order.")
    if receipt.result is None:
        row = Receipt.objects.filter(**named, request=request, result__isnull=True)
        try:
            receipt.result = _run(caller, tool, given)
        except Refusal:
            row.delete()
            raise
        # The same call, sent again and refused while this one ran, has deleted the receipt.
        Receipt.objects.get_or_create({"request": request}, **named)
        row.update(result=receipt.result)
    return dict(receipt.result)


def _nearest(name: str, names: Mapping[str, object]) -> str:
    return "".join(f"Did you mean {near}? " for near in difflib.get_close_matches(name[:80], list(names), 1))
