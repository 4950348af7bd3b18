"""What a provider's error means. The three providers' error objects are alike enough for one reading."""

import re
from typing import Any, Literal

# `context_limit` is recorded, but it is the agent's doing. An empty one is any other bad request.
Condition = Literal["", "key_rejected", "no_credit", "rate_limit", "outage", "stalled", "cut_short", "context_limit"]

# Waiting may mend the first. Only the key's owner can mend the second.
PASSING: tuple[Condition, ...] = ("rate_limit", "outage", "stalled", "cut_short")
LASTING: tuple[Condition, ...] = ("key_rejected", "no_credit")

_BY_CODE: dict[Condition, str] = {
    "no_credit": "insufficient_quota billing_error billing_hard_limit_reached payment_required",
    "context_limit": "context_length_exceeded request_too_large payload_too_large",
    "rate_limit": "rate_limit_error rate_limit_exceeded slow_down",
    "outage": "server_error server_is_overloaded api_error overloaded_error timeout_error",
}
# Matched at the start, because further on a message may quote what the agent sent.
_BY_MESSAGE: dict[Condition, re.Pattern[str]] = {
    "no_credit": re.compile(r"Your credit balance is too low|You have reached your specified|Key limit exceeded"),
    # OpenAI answers 429 to one request that is larger than a whole minute's allowance.
    "context_limit": re.compile(r"Request too large|prompt is too long|This endpoint's maximum context length"),
}
_BY_STATUS: dict[int, Condition] = {
    401: "key_rejected",
    402: "no_credit",
    408: "outage",
    413: "context_limit",
    429: "rate_limit",
}


def of(error: Any, status: int = 0) -> Condition:
    """An error inside a stream has no status, unless it gives one as its code, as OpenRouter's do."""
    error = error if isinstance(error, dict) else {}
    metadata = error.get("metadata")
    codes = [error.get("code"), error.get("type"), metadata.get("error_type") if isinstance(metadata, dict) else None]
    status = status or (codes[0] if isinstance(codes[0], int) else 0)
    for condition, pattern in _BY_MESSAGE.items():
        if pattern.match(str(error.get("message"))):
            return condition
    for condition, known in _BY_CODE.items():
        if any(code in known.split() for code in codes):
            return condition
    return "outage" if status >= 500 else _BY_STATUS.get(status, "")
