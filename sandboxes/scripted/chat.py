"""Builds scripted replies in the format of the chat completions API, as OpenRouter speaks it."""

import json
import secrets
import time

from sandboxes.providers.protocol import Json
from sandboxes.scripted.tool_calls import ToolCall, choose_call


def commands_run(request: Json) -> int:
    """Returns how many commands the scripted model has already run in the conversation that the request holds."""
    return sum(message.get("role") == "tool" for message in request.get("messages") or ())


def build_reply(request: Json, command: str | None, final_message: str, input_tokens: int) -> tuple[Json, list[Json]]:
    """Returns the scripted model's next reply, both as a whole chat completion and as the chunks that stream it.

    The reply is a tool call that runs `command`, or the text `final_message` if there is no command.
    """
    message: Json = {"role": "assistant", "content": final_message if command is None else None}
    if command is not None:
        name, arguments = choose_call(request, command) or ToolCall("bash", {"command": command})
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"index": 0, "id": f"call_{secrets.token_hex(12)}", "type": "function", "function": function}
        message["tool_calls"] = [call]
    output_tokens = len(str(message)) // 4
    finish_reason = "stop" if command is None else "tool_calls"
    usage = {
        "prompt_tokens": input_tokens,
        "prompt_tokens_details": {"cached_tokens": input_tokens * 4 // 5 if commands_run(request) else 0},
        "completion_tokens": output_tokens,
        "total_tokens": input_tokens + output_tokens,
    }
    head = {
        "id": f"gen-{secrets.token_hex(12)}",
        "created": int(time.time()),
        "model": request.get("model"),
        "provider": next(iter(request.get("provider", {}).get("only", ())), "scripted"),
        "system_fingerprint": None,
    }
    completion = {
        "object": "chat.completion",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
    }
    chunks: list[Json] = [
        {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {"choices": [{"index": 0, "delta": {}, "finish_reason": finish_reason}]},
        {"choices": [], "usage": usage},
    ]
    return head | completion | {"usage": usage}, [
        head | {"object": "chat.completion.chunk"} | chunk for chunk in chunks
    ]
