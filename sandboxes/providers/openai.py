"""OpenAI's Responses API."""

from collections.abc import Collection, Mapping

from sandboxes.providers.protocol import (
    NOT_INLINE,
    Json,
    Reply,
    WireFormat,
    keep_fields,
    keep_items,
    objects_in,
    with_cached,
)

_FIELDS = {
    *("model", "input", "instructions", "stream", "stream_options", "store", "include", "reasoning", "text"),
    *("tools", "tool_choice", "parallel_tool_calls", "max_output_tokens", "temperature", "top_p", "truncation"),
    *("prompt_cache_key", "client_metadata"),
}
_CLIENT_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch")
_CLIENT_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "apply_patch_call", "tool_search_call")
_SCHEMAS = ("parameters", "format", "output_schema")
# What the model writes, and tools that it is told of, are no sign of what the provider did.
_OWN = ("arguments", "tools")
_ADDRESSES = ("image_url", "file_url", "file_id")
_MAY_REACH_OUT = {"tools", *_ADDRESSES}
# A response may be incomplete for these reasons and still be the model's own.
_OWN_REASONS = ("max_output_tokens", "max_messages", "content_filter")
_SERVER_ITEMS = ("url_citation", "file_citation", "container_file_citation", "mcp_list_tools", "program")


class OpenAI:
    name = "openai"
    title = "OpenAI"
    origin = "https://api.openai.com"
    key_variable = "OPENAI_API_KEY"
    wire: WireFormat = "responses"
    routes: Collection[str] = ("/v1/responses",)
    free_routes: Collection[str] = ()
    forwarded_headers: Collection[str] = ("openai-beta", "user-agent", "originator")
    own_headers: Mapping[str, str] = {}

    def target(self, route: str) -> str:
        return route

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def restrict(self, request: Json, upstream: str) -> list[str]:
        removed = keep_fields(request, _FIELDS)
        if isinstance(request.get("input"), list):
            removed += keep_items(request, "input", _is_whole)
        # Tools also come inside items of the input, and inside namespaces.
        for item in objects_in(request, skip=_SCHEMAS):
            if _MAY_REACH_OUT.isdisjoint(item):
                continue
            removed += keep_items(item, "tools", _runs_on_the_client)
            if any(item.get(name) and not str(item[name]).startswith("data:") for name in _ADDRESSES):
                removed.append(f"source {item.get('type')}")
                item.clear()
                item.update(type="input_text", text=NOT_INLINE)
        if isinstance(choice := request.get("tool_choice"), dict) and not _runs_on_the_client(choice):
            request["tool_choice"] = "auto"
        return removed

    def read(self, event: Json, reply: Reply) -> None:
        whole = event.get("object") == "response"
        response = event if whole else event.get("response") or {}
        reply.model = str(response.get("model") or reply.model)
        if usage := response.get("usage"):
            reply.usage = with_cached(usage, "input_tokens", "output_tokens")
        for item in objects_in([event.get("item"), event.get("annotation"), response.get("output")], skip=_OWN):
            kind = str(item.get("type"))
            if (kind.endswith("_call") and kind not in _CLIENT_CALLS) or kind in _SERVER_ITEMS:
                reply.server_tools.add(kind)
        name = str(event.get("type"))
        if whole or (name == "response.completed" and response.get("status")):
            name = f"response.{response.get('status')}"
        reply.has_output |= name.startswith("response.output_item.") or name.endswith(".delta")
        reply.has_output |= bool(response.get("output"))
        if error := response.get("error") or event.get("error") or (name == "error" and event):
            reply.fail(error)
        elif name == "response.completed":
            reply.complete, reply.stop_reason = True, "completed"
        elif name == "response.incomplete":
            reason = (response.get("incomplete_details") or {}).get("reason")
            reply.complete, reply.stop_reason = True, reason if reason in _OWN_REASONS else ""
        elif name in ("response.failed", "response.cancelled"):
            reply.fail(None)


def _runs_on_the_client(tool: Json) -> bool:
    return tool.get("type") in _CLIENT_TOOLS or (tool.get("type"), tool.get("execution")) == ("tool_search", "client")


def _is_whole(item: Json) -> bool:
    """Not a reference to an item that the account has stored."""
    return item.get("type") != "item_reference" and not ("id" in item and item.keys() <= {"id", "type"})
