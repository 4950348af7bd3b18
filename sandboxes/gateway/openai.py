"""OpenAI's Responses API."""

from collections.abc import Collection

from sandboxes.gateway.metering import Usage
from sandboxes.gateway.protocol import Json, Reply, keep_fields, keep_items, objects_in, tokens

_FIELDS = {
    *("model", "input", "instructions", "stream", "stream_options", "store", "include", "reasoning", "text"),
    *("tools", "tool_choice", "parallel_tool_calls", "max_output_tokens", "temperature", "top_p", "truncation"),
    *("prompt_cache_key", "client_metadata"),
}
_CLIENT_TOOLS = ("function", "custom", "namespace", "local_shell", "apply_patch")
_CLIENT_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "apply_patch_call", "tool_search_call")
_SCHEMAS = ("parameters", "format", "output_schema")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "error")
_CONDITIONS = ("server_error", "rate_limit_exceeded", "insufficient_quota", "server_is_overloaded", "slow_down")


class OpenAI:
    name = "openai"
    title = "OpenAI"
    origin = "https://api.openai.com"
    key_variable = "OPENAI_API_KEY"
    routes: Collection[str] = ("/v1/responses",)
    free_routes: Collection[str] = ()
    forwarded_headers: Collection[str] = ("openai-beta", "user-agent", "originator")

    def authorisation(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def restrict(self, request: Json) -> list[str]:
        removed = keep_fields(request, _FIELDS)
        # Tools also come inside items of the input, and inside namespaces.
        for item in objects_in(request, skip=_SCHEMAS):
            removed += keep_items(item, "tools", _runs_on_the_client)
            address = item.get("image_url") or item.get("file_url") or item.get("file_id")
            if address and not str(address).startswith("data:"):
                removed.append(f"source {item.get('type')}")
                item.clear()
                item.update(type="input_text", text="[removed: only inline content can be sent]")
        if isinstance(choice := request.get("tool_choice"), dict) and not _runs_on_the_client(choice):
            request["tool_choice"] = "auto"
        return removed

    def read(self, event: Json, reply: Reply) -> None:
        whole = event.get("object") == "response"
        response = event if whole else event.get("response") or {}
        reply.model = str(response.get("model") or reply.model)
        if usage := response.get("usage"):
            # Here the input count includes the cached tokens.
            details = usage.get("input_tokens_details")
            read, written = tokens(details, "cached_tokens"), tokens(details, "cache_write_tokens")
            fresh = max(0, tokens(usage, "input_tokens") - read - written)
            reply.usage = Usage(
                input=fresh, cache_read=read, cache_write=written, output=tokens(usage, "output_tokens")
            )
        for item in objects_in([event.get("item"), response.get("output")]):
            kind = str(item.get("type"))
            if (kind.endswith("_call") and kind not in _CLIENT_CALLS) or kind == "url_citation":
                reply.server_tools.add(kind)
        if (code := (response.get("error") or event.get("error") or event).get("code")) in _CONDITIONS:
            reply.condition = code
        reply.complete |= whole or event.get("type") in _ENDINGS


def _runs_on_the_client(tool: Json) -> bool:
    return tool.get("type") in _CLIENT_TOOLS or (tool.get("type"), tool.get("execution")) == ("tool_search", "client")
