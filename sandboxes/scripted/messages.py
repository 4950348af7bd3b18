"""Replies in the form of Anthropic's Messages API."""

import json
import secrets

from sandboxes.providers.protocol import Json, objects_in
from sandboxes.scripted.chat import bash_arguments, offers_bash


def turns_taken(request: Json) -> int:
    return sum(block.get("type") == "tool_result" for block in objects_in(request.get("messages"), skip=["input"]))


def reply(request: Json, command: str | None, words: str, input_tokens: int) -> tuple[Json, list[Json]]:
    """The whole message, and the events that stream it."""
    block: Json
    opening: Json
    if command is None:
        block, opening, stop = {"type": "text", "text": words}, {"text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": block["text"]}
    else:
        # The name of an MCP server's tool, and then its arguments, is a call of that.
        name, _, arguments = command.partition(" ")
        name, given = (name, json.loads(arguments)) if name.startswith("mcp__") else ("Bash", {"command": command})
        if name == "Bash" and offers_bash(request):
            name, given = "bash", bash_arguments(command)
        block = {"type": "tool_use", "id": f"toolu_{secrets.token_hex(12)}", "name": name, "input": given}
        opening, stop = {"input": {}}, "tool_use"
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    cached = input_tokens * 4 // 5 if turns_taken(request) else 0
    usage = {"input_tokens": input_tokens - cached, "cache_read_input_tokens": cached, "cache_creation_input_tokens": 0}
    output = {"output_tokens": len(str(block)) // 4}
    message = {
        "id": f"msg_{secrets.token_hex(12)}",
        "type": "message",
        "role": "assistant",
        "model": request.get("model"),
        "content": [block],
        "stop_reason": stop,
        "stop_sequence": None,
        "usage": usage | output,
    }
    start: Json = message | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    return message, [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": block | opening},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop, "stop_sequence": None}, "usage": output},
        {"type": "message_stop"},
    ]
