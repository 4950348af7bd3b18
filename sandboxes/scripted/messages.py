"""Builds scripted replies in the format of Anthropic's Messages API."""

import json
import secrets

from sandboxes.providers.payloads import nested_objects
from sandboxes.providers.protocol import Json
from sandboxes.scripted.tool_calls import ToolCall, choose_call


def commands_run(request: Json) -> int:
    """Returns how many commands the scripted model has already run in the conversation that the request holds."""
    return sum(block.get("type") == "tool_result" for block in nested_objects(request.get("messages"), skip=["input"]))


def build_reply(request: Json, command: str | None, final_message: str, input_tokens: int) -> tuple[Json, list[Json]]:
    """Returns the scripted model's next reply, both as a whole message and as the events that stream it.

    The reply is a tool call that runs `command`, or the text `final_message` if `command` is None.
    """
    block: Json
    empty_content: Json
    if command is None:
        block = {"type": "text", "text": final_message}
        empty_content = {"text": ""}
        stop_reason = "end_turn"
        delta = {"type": "text_delta", "text": block["text"]}
    else:
        tool, arguments = choose_call(request, command) or ToolCall("Bash", {"command": command})
        block = {"type": "tool_use", "id": f"toolu_{secrets.token_hex(12)}", "name": tool, "input": arguments}
        empty_content = {"input": {}}
        stop_reason = "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    cached = input_tokens * 4 // 5 if commands_run(request) else 0
    usage = {"input_tokens": input_tokens - cached, "cache_read_input_tokens": cached, "cache_creation_input_tokens": 0}
    output = {"output_tokens": len(str(block)) // 4}
    message = {
        "id": f"msg_{secrets.token_hex(12)}",
        "type": "message",
        "role": "assistant",
        "model": request.get("model"),
        "content": [block],
        "stop_reason": stop_reason,
        "stop_sequence": None,
        "usage": usage | output,
    }
    start: Json = message | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    return message, [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": block | empty_content},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop_reason, "stop_sequence": None}, "usage": output},
        {"type": "message_stop"},
    ]
