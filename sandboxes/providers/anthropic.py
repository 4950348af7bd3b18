"""Filters requests to Anthropic's Messages API, and reads its replies."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from fullbench.provider_rows import PROVIDER_ROWS
from sandboxes.providers.payloads import REMOVED_CONTENT, keep_fields, keep_items, nested_objects, token_count
from sandboxes.providers.pricing import Usage
from sandboxes.providers.protocol import Json, Provider, Reply, WireFormat

_ALLOWED_FIELDS = {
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
    """The provider for Anthropic's Messages API. See `protocol.Provider` for its members."""

    name = "anthropic"
    title = PROVIDER_ROWS[name].title
    origin = "https://api.anthropic.com"
    key_variable = "ANTHROPIC_API_KEY"
    wire = WireFormat.MESSAGES
    routes: Collection[str] = ("/v1/messages",)
    free_routes: Collection[str] = ("/v1/messages/count_tokens",)
    forwarded_headers: Collection[str] = ("anthropic-version", "anthropic-beta", "user-agent")
    extra_headers: Mapping[str, str] = {}

    def upstream_path(self, route: str) -> str:
        return route

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key}

    def filter_request(self, request: Json, upstream: str) -> list[str]:
        removed = keep_fields(request, _ALLOWED_FIELDS)
        removed += keep_items(request, "tools", _runs_on_the_client)
        for block in nested_objects([request.get("messages"), request.get("system")], skip=["input", "input_schema"]):
            if description := _describe_remote_content(block):
                removed.append(description)
                block.clear()
                block.update(type="text", text=REMOVED_CONTENT)
        return removed

    def read_event(self, event: Json, reply: Reply) -> None:
        kind = event.get("type")
        message = (event.get("message") or {}) if kind == "message_start" else event
        reply.model = str(message.get("model") or reply.model)
        reply.usage = _updated_usage(reply.usage, message.get("usage"))
        reply.server_tools.update(_server_tools(event, message))
        reply.has_output |= kind == "content_block_start" or (kind == "message" and bool(message.get("content")))
        ending = event["delta"] if kind == "message_delta" and "delta" in event else message
        if reason := ending.get("stop_reason"):
            reply.stop_reason = reason if reason in _STOP_REASONS else ""
        if kind == "error" or event.get("error"):
            reply.fail(event.get("error"))
        reply.complete |= kind in ("message_stop", "message")


def apis(place: str) -> list[Provider]:
    return [Anthropic()]


def _updated_usage(so_far: Usage, counts: Any) -> Usage:
    """Returns the reply's token usage, updated with the counts in one event of Anthropic's stream.

    The event's counts are running totals. A count that the event leaves out keeps its value from `so_far`.
    """
    by_lifetime = counts and counts.get("cache_creation")
    written_for_an_hour = token_count(by_lifetime, "ephemeral_1h_input_tokens", so_far.cache_write_hour)
    written = token_count(counts, "cache_creation_input_tokens", so_far.cache_write + so_far.cache_write_hour)
    return Usage(
        input=token_count(counts, "input_tokens", so_far.input),
        cache_read=token_count(counts, "cache_read_input_tokens", so_far.cache_read),
        cache_write=max(0, written - written_for_an_hour),
        cache_write_hour=written_for_an_hour,
        output=token_count(counts, "output_tokens", so_far.output),
    )


def _server_tools(event: Json, message: Json) -> Iterator[str]:
    """Yields the tools that an event shows the provider to have run itself."""
    content = [event.get("content_block"), event.get("delta"), message.get("content")]
    for block in nested_objects(content, skip=["input"]):
        if block.get("type") in _SERVER_BLOCKS:
            yield str(block.get("name"))
        elif block.get("type") == "web_search_result_location":
            yield "web_search"
    uses = (message.get("usage") or {}).get("server_tool_use") or {}
    if any(uses.values()):
        yield "server tools"


def workspace_header(workspace_id: str) -> dict[str, str]:
    """Returns the header that names an Anthropic workspace, which a key needs if it belongs to no single workspace.

    Returns no header if `workspace_id` is empty, since Anthropic would refuse an empty value.
    """
    return {"anthropic-workspace-id": workspace_id} if workspace_id else {}


def _runs_on_the_client(tool: Json) -> bool:
    return tool.get("type") in (None, "custom")


def _describe_remote_content(block: Json) -> str:
    """Returns a short label for the part of a message block that would make Anthropic fetch or run something.

    Returns an empty string if the block has no such part.
    """
    kind = block.get("type")
    source = block.get("source")
    tool = block.get("tool")
    if isinstance(source, dict) and source.get("type") not in ("base64", "text", "content"):
        return f"source {source.get('type')}"
    # A message can bring a tool in, by its name or by its whole definition.
    if kind == "tool_addition" and isinstance(tool, dict) and tool.get("type") != "tool_reference":
        definition = tool.get("definition", tool)
        if not isinstance(definition, dict) or not _runs_on_the_client(definition):
            return f"tools {definition.get('type') if isinstance(definition, dict) else '?'}"
    return f"block {kind}" if kind in _REMOTE_BLOCKS else ""
