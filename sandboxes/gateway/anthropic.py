"""Anthropic's Messages API."""

from collections.abc import Collection

from sandboxes.gateway.metering import Usage
from sandboxes.gateway.protocol import Json, Reply, keep_fields, keep_items, objects_in, tokens

_FIELDS = {
    *("model", "messages", "system", "max_tokens", "stream", "stop_sequences", "temperature", "top_k", "top_p"),
    *("tools", "tool_choice", "thinking", "output_config", "context_management", "cache_control", "metadata"),
}
_SERVER_BLOCKS = ("server_tool_use", "mcp_tool_use")


class Anthropic:
    name = "anthropic"
    title = "Anthropic"
    origin = "https://api.anthropic.com"
    key_variable = "ANTHROPIC_API_KEY"
    routes: Collection[str] = ("/v1/messages",)
    free_routes: Collection[str] = ("/v1/messages/count_tokens",)
    forwarded_headers: Collection[str] = ("anthropic-version", "anthropic-beta", "user-agent")

    def authorisation(self, key: str) -> dict[str, str]:
        return {"x-api-key": key}

    def restrict(self, request: Json) -> list[str]:
        removed = keep_fields(request, _FIELDS)
        removed += keep_items(request, "tools", lambda tool: tool.get("type") in (None, "custom"))
        for block in objects_in([request.get("messages"), request.get("system")], skip=["input"]):
            source = block.get("source")
            if isinstance(source, dict) and source.get("type") not in ("base64", "text", "content"):
                removed.append(f"source {source.get('type')}")
                block.clear()
                block.update(type="text", text="[removed: only inline content can be sent]")
        return removed

    def read(self, event: Json, reply: Reply) -> None:
        kind = event.get("type")
        message = event.get("message") or {} if kind == "message_start" else event
        reply.model = str(message.get("model") or reply.model)
        # Counts in message_delta are running totals.
        usage, so_far = message.get("usage"), reply.usage
        reply.usage = Usage(
            input=tokens(usage, "input_tokens", so_far.input),
            cache_read=tokens(usage, "cache_read_input_tokens", so_far.cache_read),
            cache_write=tokens(usage, "cache_creation_input_tokens", so_far.cache_write),
            output=tokens(usage, "output_tokens", so_far.output),
        )
        for block in objects_in([event.get("content_block"), message.get("content")], skip=["input"]):
            if block.get("type") in _SERVER_BLOCKS:
                reply.server_tools.add(str(block.get("name")))
        if kind == "error" and (error := event.get("error") or {}).get("type") != "invalid_request_error":
            reply.condition = str(error.get("type") or "error")
        reply.complete |= kind in ("message_stop", "message", "error")
