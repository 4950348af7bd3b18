"""Filters requests to OpenAI's Responses API, and reads its replies."""

from collections.abc import Collection, Iterator, Mapping

from fullbench.provider_rows import PROVIDER_ROWS
from sandboxes.providers.chat import ChatCompletions
from sandboxes.providers.payloads import REMOVED_CONTENT, keep_fields, keep_items, nested_objects, parse_openai_usage
from sandboxes.providers.protocol import Json, Provider, Reply, WireFormat

_ALLOWED_FIELDS = {
    *("model", "input", "instructions", "stream", "stream_options", "store", "include", "reasoning", "text"),
    *("tools", "tool_choice", "parallel_tool_calls", "max_output_tokens", "temperature", "top_p", "truncation"),
    *("prompt_cache_key", "client_metadata"),
}
_CLIENT_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch")
_CLIENT_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "apply_patch_call", "tool_search_call")
_SCHEMA_FIELDS = ("parameters", "format", "output_schema")
# What the model writes, and the tools that it is offered, are no sign of what the provider did.
_NOT_PROVIDER_ACTIONS = ("arguments", "tools")
_URL_FIELDS = ("image_url", "file_url", "file_id")
_RISKY_FIELDS = {"tools", *_URL_FIELDS}
# A response may be incomplete for these reasons and still be the model's own.
_MODEL_STOP_REASONS = ("max_output_tokens", "max_messages", "content_filter")
_SERVER_ITEMS = ("url_citation", "file_citation", "container_file_citation", "mcp_list_tools", "program")


class OpenAI:
    """The provider for OpenAI's Responses API. See `protocol.Provider` for its members."""

    name = "openai"
    title = PROVIDER_ROWS[name].title
    origin = "https://api.openai.com"
    key_variable = "OPENAI_API_KEY"
    wire = WireFormat.RESPONSES
    routes: Collection[str] = ("/v1/responses",)
    free_routes: Collection[str] = ()
    forwarded_headers: Collection[str] = ("openai-beta", "user-agent", "originator")
    extra_headers: Mapping[str, str] = {}

    def upstream_path(self, route: str) -> str:
        return route

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def filter_request(self, request: Json, upstream: str) -> list[str]:
        removed = keep_fields(request, _ALLOWED_FIELDS)
        if isinstance(request.get("input"), list):
            removed += keep_items(request, "input", _is_inline_item)
        # Tools also come inside items of the input, and inside namespaces.
        for item in nested_objects(request, skip=_SCHEMA_FIELDS):
            if _RISKY_FIELDS.isdisjoint(item):
                continue
            removed += keep_items(item, "tools", _runs_on_the_client)
            if any(item.get(name) and not str(item[name]).startswith("data:") for name in _URL_FIELDS):
                removed.append(f"source {item.get('type')}")
                item.clear()
                item.update(type="input_text", text=REMOVED_CONTENT)
        if isinstance(choice := request.get("tool_choice"), dict) and not _runs_on_the_client(choice):
            request["tool_choice"] = "auto"
        return removed

    def read_event(self, event: Json, reply: Reply) -> None:
        is_unstreamed = event.get("object") == "response"
        response = event if is_unstreamed else event.get("response") or {}
        reply.model = str(response.get("model") or reply.model)
        if usage := response.get("usage"):
            reply.usage = parse_openai_usage(usage, "input_tokens", "output_tokens")
        reply.server_tools.update(_server_tools(event, response))

        kind = str(event.get("type"))
        if is_unstreamed or (kind == "response.completed" and response.get("status")):
            kind = f"response.{response.get('status')}"
        reply.has_output |= kind.startswith("response.output_item.") or kind.endswith(".delta")
        reply.has_output |= bool(response.get("output"))
        error = response.get("error") or event.get("error")
        if error or kind == "error":
            reply.fail(error or event)
        elif kind == "response.completed":
            reply.complete = True
            reply.stop_reason = "completed"
        elif kind == "response.incomplete":
            reason = (response.get("incomplete_details") or {}).get("reason")
            reply.complete = True
            reply.stop_reason = reason if reason in _MODEL_STOP_REASONS else ""
        elif kind in ("response.failed", "response.cancelled"):
            reply.fail(None)


class OpenAIChat(ChatCompletions):
    """The provider for OpenAI's chat completions API, for a client that does not speak the Responses API."""

    name = OpenAI.name
    title = OpenAI.title
    origin = OpenAI.origin
    key_variable = OpenAI.key_variable


def apis(place: str) -> list[Provider]:
    return [OpenAI(), OpenAIChat()]


def _server_tools(event: Json, response: Json) -> Iterator[str]:
    """Yields the types of the items which show that the provider ran a tool itself."""
    output = [event.get("item"), event.get("annotation"), response.get("output")]
    for item in nested_objects(output, skip=_NOT_PROVIDER_ACTIONS):
        kind = str(item.get("type"))
        if (kind.endswith("_call") and kind not in _CLIENT_CALLS) or kind in _SERVER_ITEMS:
            yield kind


def _runs_on_the_client(tool: Json) -> bool:
    return tool.get("type") in _CLIENT_TOOLS or (tool.get("type"), tool.get("execution")) == ("tool_search", "client")


def _is_inline_item(item: Json) -> bool:
    """Says whether a request's input item carries its content, instead of referring to an item stored at OpenAI."""
    return item.get("type") != "item_reference" and not ("id" in item and item.keys() <= {"id", "type"})
