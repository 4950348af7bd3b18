"""OpenRouter's chat completions API, held to one upstream provider."""

import re
from collections.abc import Collection, Mapping
from decimal import Decimal

from sandboxes.providers.pricing import whole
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
    *("model", "messages", "stream", "stream_options", "usage", "max_tokens", "max_completion_tokens", "stop", "seed"),
    *("tools", "tool_choice", "parallel_tool_calls", "response_format", "reasoning", "reasoning_effort", "verbosity"),
    *("temperature", "top_p", "top_k", "min_p", "frequency_penalty", "presence_penalty", "repetition_penalty"),
    *("cache_control", "prompt_cache_key", "session_id"),
}
_MESSAGE_FIELDS = {
    *("role", "content", "name", "tool_calls", "tool_call_id", "refusal", "reasoning", "reasoning_content"),
    *("reasoning_details", "cache_control"),
}
_WRITTEN = ("content", "tool_calls", "function_call", "refusal", "reasoning", "reasoning_content", "reasoning_details")
# The second line has those of other servers that speak this format. Any other reason, such as `error`, is a failure.
_STOP_REASONS = (
    *("stop", "tool_calls", "function_call", "length", "content_filter"),
    *("eos", "eos_token", "end_turn", "stop_sequence", "tool_use", "max_tokens", "model_length"),
)
# A request names an upstream by its slug and a reply by its title, which is otherwise the same in other letters.
_TITLES = {"googlevertex": "google"}


class OpenRouter:
    name = "openrouter"
    title = "OpenRouter"
    origin = "https://openrouter.ai/api"
    key_variable = "OPENROUTER_API_KEY"
    wire: WireFormat = "openrouter"
    routes: Collection[str] = ("/v1/chat/completions",)
    free_routes: Collection[str] = ()
    forwarded_headers: Collection[str] = ("user-agent", "http-referer", "x-title")
    # Has each reply say which upstream gave it.
    own_headers: Mapping[str, str] = {"x-openrouter-metadata": "enabled"}

    def target(self, route: str) -> str:
        return route

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def restrict(self, request: Json, upstream: str) -> list[str]:
        removed = keep_fields(request, _FIELDS)
        removed += keep_items(request, "tools", lambda tool: tool.get("type") in ("function", "custom"))
        if isinstance(choice := request.get("tool_choice"), dict) and choice.get("type") != "function":
            request["tool_choice"] = "auto"
        removed += keep_items(request, "messages", lambda message: True)
        for message in request.get("messages") or ():
            removed += keep_fields(message, _MESSAGE_FIELDS)
            for part in message["content"] if isinstance(message.get("content"), list) else ():
                if isinstance(part, dict) and not _is_inline(part):
                    removed.append(f"source {part.get('type')}")
                    part.clear()
                    part.update(type="text", text=NOT_INLINE)
        if upstream:
            request["provider"] = {"order": [upstream], "only": [upstream], "allow_fallbacks": False}
        return removed

    def read(self, event: Json, reply: Reply) -> None:
        reply.model = str(event.get("model") or reply.model)
        routing = event.get("openrouter_metadata") or {}
        chosen = (each.get("provider") for each in objects_in(routing.get("endpoints")) if each.get("selected"))
        reply.upstream = str(next(chosen, None) or event.get("provider") or reply.upstream)
        if usage := event.get("usage"):
            reply.usage = with_cached(usage, "prompt_tokens", "completion_tokens")
            if usage.get("is_byok") or routing.get("is_byok"):
                # Whoever brings their own upstream key may bring their own endpoint too.
                reply.server_tools.add("the account's own upstream key")
            elif isinstance(cost := usage.get("cost"), int | float) and 0 <= cost < 10**6:
                reply.microdollars = whole(Decimal(str(cost)) * 10**6)
            if any((usage.get("server_tool_use_details") or usage.get("server_tool_use") or {}).values()):
                reply.server_tools.add("server tools")
        for choice in event.get("choices") or ():
            said = choice.get("delta") or choice.get("message") or {}
            if event.get("citations") or any(each.get("url_citation") for each in said.get("annotations") or ()):
                reply.server_tools.add("url_citation")
            reply.has_output |= any(said.get(name) for name in _WRITTEN)
            if choice.get("native_finish_reason") == "MALFORMED_FUNCTION_CALL":
                # Gemini ends with an error when the model writes a tool call that cannot be parsed.
                reply.fail({"code": "tool_use_failed", "message": "The model wrote a malformed tool call."})
            elif reason := str(choice.get("finish_reason") or "").lower():
                reply.complete, reply.stop_reason = True, reason if reason in _STOP_REASONS else ""
        for each in (event, *(event.get("choices") or ())):
            if each.get("error") or each.get("object") == "error":
                reply.fail(each.get("error") or each)


def is_same_upstream(title: str, slug: str) -> bool:
    """A slug may go on to name one of its upstream's endpoints, after a slash."""
    title, slug = (re.sub(r"[^a-z0-9]", "", name.partition("/")[0].lower()) for name in (title, slug))
    return title in (slug, _TITLES.get(slug))


def _is_inline(part: Json) -> bool:
    """Files are not, since OpenRouter has them parsed by a service of its own."""
    image = part.get("image_url")
    address = image.get("url") if isinstance(image, dict) else image
    return part.get("type") == "text" or (part.get("type") == "image_url" and str(address).startswith("data:"))
