"""Builds scripted replies in the format of Google's Gemini API."""

import secrets

from sandboxes.providers.payloads import nested_objects
from sandboxes.providers.protocol import Json
from sandboxes.scripted.tool_calls import ToolCall, choose_call

_THOUGHT = "The script says what comes next."


def commands_run(request: Json) -> int:
    """Returns how many commands the scripted model has already run in the conversation that the request holds."""
    parts = nested_objects(request.get("contents"), skip=["args", "response"])
    return sum("functionResponse" in part or "function_response" in part for part in parts)


def build_reply(request: Json, command: str | None, final_message: str, input_tokens: int) -> tuple[Json, list[Json]]:
    """Returns the scripted model's next reply, both as a whole response and as the chunks that stream it.

    The reply is a tool call that runs `command`, or the text `final_message` if there is no command.
    """
    part: Json = {"text": final_message}
    if command is not None:
        call = choose_call(request, command) or ToolCall("run_shell_command", {"command": command})
        part = {"functionCall": {"name": call.name, "args": call.arguments}, "thoughtSignature": "c2NyaXB0ZWQ="}
    written, thought = len(str(part)) // 4, len(_THOUGHT) // 4
    usage = {
        "promptTokenCount": input_tokens,
        "cachedContentTokenCount": input_tokens * 4 // 5 if commands_run(request) else 0,
        "candidatesTokenCount": written,
        "thoughtsTokenCount": thought,
        "totalTokenCount": input_tokens + written + thought,
    }
    head = {"modelVersion": request.get("model"), "responseId": secrets.token_hex(12)}
    thinking = {"text": _THOUGHT, "thought": True}

    def response(parts: list[Json], counts: Json, **ending: str) -> Json:
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **ending}
        return {"candidates": [candidate], "usageMetadata": counts, **head}

    so_far = {"promptTokenCount": input_tokens, "totalTokenCount": input_tokens}
    chunks = [response([thinking], so_far), response([part], usage, finishReason="STOP")]
    return response([thinking, part], usage, finishReason="STOP"), chunks
