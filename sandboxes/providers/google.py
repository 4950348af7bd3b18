"""Filters requests to Google's Gemini API, and reads its replies.

The API takes each field's name in camel case or in snake case, so the filter allows both.
"""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from pydantic.alias_generators import to_snake

from fullbench.provider_rows import PROVIDER_ROWS
from sandboxes.providers.payloads import REMOVED_CONTENT, keep_fields, keep_items, nested_objects, token_count
from sandboxes.providers.pricing import Usage
from sandboxes.providers.protocol import Json, Provider, Reply, WireFormat


def _both_cases(names: str) -> set[str]:
    return {spelling for name in names.split() for spelling in (name, to_snake(name))}


def _routes(*methods: str) -> list[str]:
    # Google's own SDKs differ in the version that they ask for by default.
    return [f"/{version}/models/MODEL:{method}" for version in ("v1beta", "v1") for method in methods]


_ALLOWED_FIELDS = _both_cases("contents systemInstruction tools toolConfig generationConfig safetySettings")
_ALLOWED_SETTINGS = _both_cases("""
    temperature topP topK seed stopSequences maxOutputTokens candidateCount presencePenalty frequencyPenalty
    thinkingConfig responseMimeType responseSchema responseJsonSchema mediaResolution
""")
_CLIENT_TOOLS = _both_cases("functionDeclarations")
_REMOTE_CONTENT = _both_cases("fileData")
# These hold the agent's own data, in which any name may appear.
_DATA_FIELDS = ("args", "response")
# The field of a candidate or of a part that shows each tool of the provider's own.
_SERVER_TOOLS = {
    "groundingMetadata": "grounding",
    "urlContextMetadata": "url_context",
    "executableCode": "code_execution",
    "codeExecutionResult": "code_execution",
    "toolCall": "server tools",
}
_STOP_REASONS = {
    "STOP": "stop",
    "MAX_TOKENS": "max_tokens",
    **dict.fromkeys(["SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"], "content_filter"),
}
_BAD_TOOL_CALLS = ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS")


class Google:
    """The provider for Google's Gemini API. See `protocol.Provider` for its members."""

    name = "google"
    title = PROVIDER_ROWS[name].title
    origin = "https://generativelanguage.googleapis.com"
    key_variable = "GEMINI_API_KEY"
    wire = WireFormat.GEMINI
    routes: Collection[str] = _routes("streamGenerateContent", "generateContent")
    free_routes: Collection[str] = _routes("countTokens")
    forwarded_headers: Collection[str] = ("user-agent", "x-goog-api-client")
    extra_headers: Mapping[str, str] = {}

    def upstream_path(self, route: str) -> str:
        # Without this, a stream would be one JSON array, which no official SDK asks for.
        return f"{route}?alt=sse" if route.endswith(":streamGenerateContent") else route

    def auth_headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def filter_request(self, request: Json, upstream: str) -> list[str]:
        removed = keep_fields(request, _ALLOWED_FIELDS)
        if isinstance(request.get("tools"), dict):
            request["tools"] = [request["tools"]]
        removed += keep_items(request, "tools", lambda tool: True)
        for tool in request.get("tools") or ():
            removed += [label.replace("field", "tools", 1) for label in keep_fields(tool, _CLIENT_TOOLS)]
        if request.get("tools"):
            request["tools"] = list(filter(None, request["tools"]))
        for name in _both_cases("generationConfig") & request.keys():
            if not isinstance(request[name], dict):
                request[name] = {}
            removed += keep_fields(request[name], _ALLOWED_SETTINGS)
        conversation = [request.get(name) for name in _both_cases("contents systemInstruction")]
        for part in nested_objects(conversation, skip=_DATA_FIELDS):
            if not _REMOTE_CONTENT.isdisjoint(part):
                removed.append("source fileData")
                part.clear()
                part.update(text=REMOVED_CONTENT)
        return removed

    def read_event(self, event: Json, reply: Reply) -> None:
        reply.model = str(event.get("modelVersion") or reply.model).removeprefix("models/")
        reply.usage = _updated_usage(reply.usage, event.get("usageMetadata"))
        if event.get("error"):
            reply.fail(event["error"])
        if reason := (event.get("promptFeedback") or {}).get("blockReason"):
            reply.fail({"code": "content_filter", "message": f"The prompt was blocked: {reason}."})
        for candidate in event.get("candidates") or ():
            reply.server_tools.update(_server_tools(candidate))
            reply.has_output |= any(part.get("text") or part.get("functionCall") for part in list_parts(candidate))
            reason = candidate.get("finishReason")
            if reason in _BAD_TOOL_CALLS:
                reply.fail({"code": "tool_use_failed", "message": "The model wrote a malformed tool call."})
            elif reason:
                reply.complete = True
                reply.stop_reason = _STOP_REASONS.get(reason, "")


def apis(place: str) -> list[Provider]:
    return [Google()]


def list_parts(candidate: Json) -> list[Json]:
    return list((candidate.get("content") or {}).get("parts") or ())


def _updated_usage(so_far: Usage, counts: Any) -> Usage:
    """Returns the usage in one event, whose counts are running totals. Thinking is billed as output."""
    prompt = token_count(counts, "promptTokenCount")
    if not prompt:
        return so_far
    cached = token_count(counts, "cachedContentTokenCount", so_far.cache_read)
    output = token_count(counts, "candidatesTokenCount") + token_count(counts, "thoughtsTokenCount")
    uncached = max(0, prompt - cached) + token_count(counts, "toolUsePromptTokenCount")
    return Usage(input=uncached, cache_read=cached, output=max(output, so_far.output))


def _server_tools(candidate: Json) -> Iterator[str]:
    for holder in (candidate, *list_parts(candidate)):
        yield from (tool for field, tool in _SERVER_TOOLS.items() if holder.get(field))
