"""Builds scripted replies in the format of OpenAI's Responses API."""

import json
import secrets
import time

from sandboxes.providers.payloads import nested_objects
from sandboxes.providers.protocol import Json
from sandboxes.scripted.tool_calls import choose_call


def commands_run(request: Json) -> int:
    """Returns how many commands the scripted model has already run in the conversation that the request holds."""
    outputs = ("function_call_output", "custom_tool_call_output")
    return sum(item.get("type") in outputs for item in nested_objects(request.get("input"), skip=["tools"]))


def build_reply(request: Json, command: str | None, final_message: str, input_tokens: int) -> tuple[Json, list[Json]]:
    """Returns the scripted model's next reply, both as a whole response and as the events that stream it.

    The reply is a tool call that runs `command`, or the text `final_message` if there is no command.
    """
    item = {
        "id": f"item_{secrets.token_hex(12)}",
        "status": "completed",
        **_output_item(request, command, final_message),
    }
    output_tokens = len(str(item)) // 4
    response = {
        "id": f"resp_{secrets.token_hex(12)}",
        "object": "response",
        "created_at": int(time.time()),
        "model": request.get("model"),
        "status": "completed",
        "output": [item],
        "parallel_tool_calls": False,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": input_tokens,
            "input_tokens_details": {
                "cached_tokens": input_tokens * 4 // 5 if commands_run(request) else 0,
                "cache_write_tokens": 0,
            },
            "output_tokens": output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": input_tokens + output_tokens,
        },
    }
    events: list[Json] = [
        {"type": "response.created", "response": response | {"status": "in_progress", "output": [], "usage": None}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response},
    ]
    return response, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _output_item(request: Json, command: str | None, final_message: str) -> Json:
    if command is None:
        text = {"type": "output_text", "text": final_message, "annotations": []}
        return {"type": "message", "role": "assistant", "content": [text]}
    call = {"call_id": f"call_{secrets.token_hex(12)}"}
    arguments = json.dumps({"cmd": command, "yield_time_ms": 30000})
    if chosen := choose_call(request, command):
        is_codex = chosen.name == "exec_command"
        arguments = arguments if is_codex else json.dumps(chosen.arguments)
        return call | {"type": "function_call", "name": chosen.name, "arguments": arguments}
    # With newer models, Codex offers one tool, which takes JavaScript.
    program = f"text(await tools.exec_command({arguments}))"
    return call | {"type": "custom_tool_call", "namespace": "functions", "name": "exec", "input": program}
