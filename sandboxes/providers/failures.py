"""Reads a provider's refusal of a request: what it means, how to word it, and how long to wait."""

import math
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import httpx

from fullbench.util.text import one_line
from sandboxes.providers import conditions
from sandboxes.providers.conditions import Condition
from sandboxes.providers.protocol import Reply

MIN_KEY_LENGTH = 12
_LONGEST_REST_SECONDS = 3600
# What to say in the place of a message whose own remedy is not the one to take here.
_REWORDED = {
    r"anthropic-workspace-id is required|This API key is not scoped to a workspace": (
        "the key belongs to no single Anthropic workspace, so it needs a workspace id. Store the key again with that "
        "id, or set ANTHROPIC_WORKSPACE_ID beside a key in the environment."
    ),
    r"No endpoints (found|available) matching your .{0,40}data policy": (
        "the account's data policy rules out this model's upstream provider, which may train on prompts. Pin the "
        "model to another upstream. To allow training would give the tasks away."
    ),
    r"model .{1,200} is not accessible via the /chat/completions": (
        "it does not serve this model as chat completions. Give the evaluation's block `api: responses`."
    ),
    r"model .{1,200} (does not support|is not supported via) Responses API": (
        "it does not serve this model as responses. Give the evaluation's block `api: chat`."
    ),
}


@dataclass(frozen=True)
class Failure:
    """Why a request gave no answer."""

    condition: Condition
    # A whole sentence, which never holds the key.
    message: str
    retry_after: int = 0


def of_response(response: httpx.Response, body: bytes, title: str, key: str) -> Failure:
    """Returns the failure that a response stands for whose status is not 200."""
    status, error = response.status_code, conditions.error_in(body)
    # Bedrock names its exception in a header.
    if exception := response.headers.get("x-amzn-errortype"):
        error["type"] = exception.partition(":")[0]
    condition = conditions.of(error, status) if status >= 400 else "bad_reply"
    said = conditions.message_of(error)
    rest = _rest_in_headers(response) or _rest_in_message(condition, said)
    if condition == "unknown_error" and rest:
        # Whatever it is, the provider says that it will pass.
        condition = "outage"
    return Failure(condition, f"{title} answered {status}: {_worded(condition, said, key)}", rest)


def of_reply(reply: Reply, title: str, key: str) -> Failure:
    """Returns the failure that an error inside a reply stands for, whose status was 200."""
    message = f"{title} ended its reply with an error: {_worded(reply.condition, reply.error, key)}"
    return Failure(reply.condition, message, _rest_in_message(reply.condition, reply.error))


def without_key(content: bytes, key: str) -> bytes:
    """Hides the key, unless it is short: a server of one's own may take a word, which a reply may well hold."""
    return content.replace(key.encode(), b"[key]") if len(key) >= MIN_KEY_LENGTH else content


def _worded(condition: Condition, said: str, key: str) -> str:
    if condition == "key_rejected":
        # Providers quote a part of the key that they turn away.
        return "it rejected the key."
    for pattern, wording in _REWORDED.items():
        if re.match(pattern, said):
            return wording
    return without_key(one_line(said).encode(), key).decode()[:300] or "it gave no reason."


def _rest_in_message(condition: Condition, said: str) -> int:
    return min(conditions.wait_in(said), _LONGEST_REST_SECONDS) if condition in ("rate_limit", "outage") else 0


def _rest_in_headers(response: httpx.Response) -> int:
    """Returns how many seconds the provider asks us to wait. OpenRouter gives the moment, in milliseconds."""
    after, reset = (response.headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
    readings: list[Callable[[], float]] = [
        lambda: float(after),
        lambda: parsedate_to_datetime(after).timestamp() - time.time(),
        lambda: int(reset) / 1000 - time.time(),
    ]
    for reading in readings:
        with suppress(ValueError, OverflowError):
            return min(max(0, math.ceil(reading())), _LONGEST_REST_SECONDS)
    return 0
