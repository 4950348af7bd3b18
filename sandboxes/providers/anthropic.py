"""Anthropic's Messages API."""

from collections.abc import Collection, Mapping

from sandboxes.providers.pricing import Usage
from sandboxes.providers.protocol import (
    NOT_INLINE,
    Json,
    Reply,
    WireFormat,
    keep_fields,
    keep_items,
    objects_in,
    tokens,
)

_FIELDS = {
    *("model", "messages", "system", "max_tokens", "stream", "stop_sequences", "temperature", "top_k", "top_p"),
    *("tools", "tool_choice", "thinking", "output_config", "context_management", "cache_control", "metadata"),
}
_SERVER_BLOCKS = ("server_tool_use", "mcp_tool_use")
_REMOTE_BLOCKS = (*_SERVER_BLOCKS, "container_upload", "mcp_tool_listing")
_STOP_REASONS = (
    *("end_turn", "tool_use", "stop_sequence", "pause_turn", "compaction", "refusal", "max_tokens"),
    *("model_context_window_exceeded", "schema_enforcement_failed"),
)


class Anthropic:
    name = "anthropic"
    title = "Anthropic"
    origin = "https://api.anthropic.com"
    key_variable = "ANTHROPIC_API_KEY"
    wire: WireFormat = "messages"
    routes: Collection[str] = ("/v1/messages",)
    free_routes: Collection[str] = ("/v1/messages/count_tokens",)
    forwarded_headers: Collection[str] = ("anthropic-version", "anthropic-beta", "user-agent")
    own_headers: Mapping[str, str] = {}

    def target(self, route: str) -> str:
        return route

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key}

    def restrict(self, request: Json, upstream: str) -> list[str]:
        removed = keep_fields(request, _FIELDS)
        removed += keep_items(request, "tools", _runs_on_the_client)
        for block in objects_in([request.get("messages"), request.get("system")], skip=["input", "input_schema"]):
            if what := _remote_part(block):
                removed.append(what)
                block.clear()
                block.update(type="text", text=NOT_INLINE)
        return removed

    def read(self, event: Json, reply: Reply) -> None:
        kind = event.get("type")
        message = event.get("message") or {} if kind == "message_start" else event
        reply.model = str(message.get("model") or reply.model)
        # Counts in message_delta are running totals.
        usage, so_far = message.get("usage"), reply.usage
        hour = tokens(usage and usage.get("cache_creation"), "ephemeral_1h_input_tokens", so_far.cache_write_hour)
        written = tokens(usage, "cache_creation_input_tokens", so_far.cache_write + so_far.cache_write_hour)
        reply.usage = Usage(
            input=tokens(usage, "input_tokens", so_far.input),
            cache_read=tokens(usage, "cache_read_input_tokens", so_far.cache_read),
            cache_write=max(0, written - hour),
            cache_write_hour=hour,
            output=tokens(usage, "output_tokens", so_far.output),
        )
        for block in objects_in(
            [event.get("content_block"), event.get("delta"), message.get("content")], skip=["input"]
        ):
            if block.get("type") in _SERVER_BLOCKS:
                reply.server_tools.add(str(block.get("name")))
            elif block.get("type") == "web_search_result_location":
                reply.server_tools.add("web_search")
        if any(((usage and usage.get("server_tool_use")) or {}).values()):
            reply.server_tools.add("server tools")
        reply.has_output |= kind == "content_block_start" or (kind == "message" and bool(message.get("content")))
        if reason := (event["delta"] if kind == "message_delta" and "delta" in event else message).get("stop_reason"):
            reply.stop_reason = reason if reason in _STOP_REASONS else ""
        if kind == "error" or event.get("error"):
            reply.fail(event.get("error"))
        reply.complete |= kind in ("message_stop", "message")


def workspace_header(workspace_id: str) -> dict[str, str]:
    """Returns the header that a key needs if it belongs to no single workspace. An empty one would be refused."""
    return {"anthropic-workspace-id": workspace_id} if workspace_id else {}


def _runs_on_the_client(tool: Json) -> bool:
    return tool.get("type") in (None, "custom")


def _remote_part(block: Json) -> str:
    """What in this block of a message would have the provider fetch or run something."""
    kind, source, tool = block.get("type"), block.get("source"), block.get("tool")
    if isinstance(source, dict) and source.get("type") not in ("base64", "text", "content"):
        return f"source {source.get('type')}"
    # A message can bring a tool in, by its name or by its whole definition.
    if kind == "tool_addition" and isinstance(tool, dict) and tool.get("type") != "tool_reference":
        definition = tool.get("definition", tool)
        if not isinstance(definition, dict) or not _runs_on_the_client(definition):
            return f"tools {definition.get('type') if isinstance(definition, dict) else '?'}"
    return f"block {kind}" if kind in _REMOTE_BLOCKS else ""
