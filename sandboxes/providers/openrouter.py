"""Filters requests to OpenRouter's chat completions API, pins them to one upstream, and reads its replies."""

import re
from collections.abc import Collection, Mapping
from decimal import Decimal

from fullbench.provider_rows import PROVIDER_ROWS
from sandboxes.providers.payloads import REMOVED_CONTENT, keep_fields, keep_items, nested_objects, parse_openai_usage
from sandboxes.providers.pricing import round_up
from sandboxes.providers.protocol import Json, Provider, Reply, WireFormat

_ALLOWED_FIELDS = {
    *("model", "messages", "stream", "stream_options", "usage", "max_tokens", "max_completion_tokens", "stop", "seed"),
    *("tools", "tool_choice", "parallel_tool_calls", "response_format", "reasoning", "reasoning_effort", "verbosity"),
    *("temperature", "top_p", "top_k", "min_p", "frequency_penalty", "presence_penalty", "repetition_penalty"),
    *("cache_control", "prompt_cache_key", "session_id"),
}
_MESSAGE_FIELDS = {
    *("role", "content", "name", "tool_calls", "tool_call_id", "refusal", "reasoning", "reasoning_content"),
    *("reasoning_details", "cache_control"),
}
_OUTPUT_FIELDS = (
    "content",
    "tool_calls",
    "function_call",
    "refusal",
    "reasoning",
    "reasoning_content",
    "reasoning_details",
)
# The second line has those of other servers that speak this format. Any other reason, such as `error`, is a failure.
_STOP_REASONS = (
    *("stop", "tool_calls", "function_call", "length", "content_filter"),
    *("eos", "eos_token", "end_turn", "stop_sequence", "tool_use", "max_tokens", "model_length"),
)
# A request names an upstream by slug and a reply by title. They differ only in case and punctuation, except these.
_TITLES = {"googlevertex": "google"}


class OpenRouter:
    """The provider for OpenRouter's chat completions API. See `protocol.Provider` for its members."""

    name = "openrouter"
    title = PROVIDER_ROWS[name].title
    origin = "https://openrouter.ai/api"
    key_variable = "OPENROUTER_API_KEY"
    wire = WireFormat.OPENROUTER
    routes: Collection[str] = ("/v1/chat/completions",)
    free_routes: Collection[str] = ()
    forwarded_headers: Collection[str] = ("user-agent", "http-referer", "x-title")
    # With this header, each reply says which upstream gave it.
    extra_headers: Mapping[str, str] = {"x-openrouter-metadata": "enabled"}

    def upstream_path(self, route: str) -> str:
        return route

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"}

    def filter_request(self, request: Json, upstream: str) -> list[str]:
        removed = keep_fields(request, _ALLOWED_FIELDS)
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
                    part.update(type="text", text=REMOVED_CONTENT)
        if upstream:
            request["provider"] = {"order": [upstream], "only": [upstream], "allow_fallbacks": False}
        return removed

    def read_event(self, event: Json, reply: Reply) -> None:
        reply.model = str(event.get("model") or reply.model)
        routing = event.get("openrouter_metadata") or {}
        reply.upstream = str(_selected_upstream(routing) or event.get("provider") or reply.upstream)
        if usage := event.get("usage"):
            _read_usage(usage, routing, reply)
        choices = event.get("choices") or ()
        for choice in choices:
            _read_choice(choice, event, reply)
        for part in (event, *choices):
            if part.get("error") or part.get("object") == "error":
                reply.fail(part.get("error") or part)


def apis(place: str) -> list[Provider]:
    return [OpenRouter()]


def _selected_upstream(routing: Json) -> object:
    for endpoint in nested_objects(routing.get("endpoints")):
        if endpoint.get("selected"):
            return endpoint.get("provider")
    return None


def _read_usage(usage: Json, routing: Json, reply: Reply) -> None:
    reply.usage = parse_openai_usage(usage, "prompt_tokens", "completion_tokens")
    cost = usage.get("cost")
    if usage.get("is_byok") or routing.get("is_byok"):
        # Whoever brings their own upstream key may bring their own endpoint too.
        reply.server_tools.add("the account's own upstream key")
    elif isinstance(cost, int | float) and 0 <= cost < 10**6:
        reply.microdollars = round_up(Decimal(str(cost)) * 10**6)
    if any((usage.get("server_tool_use_details") or usage.get("server_tool_use") or {}).values()):
        reply.server_tools.add("server tools")


def _read_choice(choice: Json, event: Json, reply: Reply) -> None:
    message = choice.get("delta") or choice.get("message") or {}
    annotations = message.get("annotations") or ()
    if event.get("citations") or any(annotation.get("url_citation") for annotation in annotations):
        reply.server_tools.add("url_citation")
    reply.has_output |= any(message.get(name) for name in _OUTPUT_FIELDS)
    if choice.get("native_finish_reason") == "MALFORMED_FUNCTION_CALL":
        # Gemini ends with an error when the model writes a tool call that cannot be parsed.
        reply.fail({"code": "tool_use_failed", "message": "The model wrote a malformed tool call."})
    elif reason := str(choice.get("finish_reason") or "").lower():
        reply.complete = True
        reply.stop_reason = reason if reason in _STOP_REASONS else ""


def is_same_upstream(title: str, slug: str) -> bool:
    """Says whether the upstream provider that served an OpenRouter reply is the one that the request asked for.

    `title` is the display name in the reply, and `slug` is the id in the request. Anything after a slash names one of
    the upstream's endpoints, and is ignored.
    """
    title, slug = (re.sub(r"[^a-z0-9]", "", name.partition("/")[0].lower()) for name in (title, slug))
    return title in (slug, _TITLES.get(slug))


def _is_inline(part: Json) -> bool:
    """Says whether a part of a message is text or an image in a `data:` URL, so that OpenRouter need fetch nothing.

    A file part never counts as inline, because OpenRouter has another service parse it.
    """
    image = part.get("image_url")
    address = image.get("url") if isinstance(image, dict) else image
    return part.get("type") == "text" or (part.get("type") == "image_url" and str(address).startswith("data:"))
