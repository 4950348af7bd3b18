"""Replies in the form of the chat completions API, which OpenRouter speaks. Text only."""

import secrets
import time

from sandboxes.gateway.exchange import Rejected
from sandboxes.gateway.protocol import Json


def turns_taken(request: Json) -> int:
    return 0


def reply(request: Json, command: str | None, words: str, input_tokens: int) -> tuple[Json, list[Json]]:
    if command is not None or request.get("stream"):
        raise Rejected(400, "In this format the scripted provider gives only whole answers in words.")
    output_tokens = len(words) // 4
    completion = {
        "id": f"gen-{secrets.token_hex(12)}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": request.get("model"),
        "choices": [{"index": 0, "message": {"role": "assistant", "content": words}, "finish_reason": "stop"}],
        "usage": {
            "prompt_tokens": input_tokens,
            "completion_tokens": output_tokens,
            "total_tokens": input_tokens + output_tokens,
        },
    }
    return completion, []
