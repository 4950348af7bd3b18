"""Turns a provider's error into a Failure: what it means, a message that is safe to show, and how long to wait."""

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
_MAX_WAIT_SECONDS = 3600
# Our own message for each error whose advice from the provider would be wrong here.
_REPLACEMENT_MESSAGES = {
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
    """The reason why a request to a provider gave no answer."""

    condition: Condition
    # A whole sentence, which never holds the key.
    message: str
    retry_after: int = 0


def from_response(response: httpx.Response, body: bytes, title: str, key: str) -> Failure:
    """Returns the `Failure` for a provider's response whose status is not 200: its condition, message and wait.

    `title` is the provider's name for the message, and `key` is the API key, which is redacted from the message.
    """
    status = response.status_code
    error = conditions.parse_error_body(body)
    # Bedrock names its exception in a header.
    if exception := response.headers.get("x-amzn-errortype"):
        error["type"] = exception.partition(":")[0]
    condition = conditions.classify_error(error, status) if status >= 400 else Condition.BAD_REPLY
    provider_message = conditions.error_message(error)
    retry_after = _wait_in_headers(response) or _wait_in_message(condition, provider_message)
    if condition == Condition.UNKNOWN_ERROR and retry_after:
        # Whatever it is, the provider says that it is temporary.
        condition = Condition.OUTAGE
    message = f"{title} answered {status}: {_format_message(condition, provider_message, key)}"
    return Failure(condition, message, retry_after)


def from_reply(reply: Reply, title: str, key: str) -> Failure:
    """Returns the `Failure` for an error that a provider sent inside a reply whose status was 200.

    `title` is the provider's name for the message, and `key` is the API key, which is redacted from the message.
    """
    message = f"{title} ended its reply with an error: {_format_message(reply.condition, reply.error, key)}"
    return Failure(reply.condition, message, _wait_in_message(reply.condition, reply.error))


def redact_key(content: bytes, key: str) -> bytes:
    """Returns the content with the API key replaced by `[key]`, unless the key is shorter than MIN_KEY_LENGTH.

    A short key is left alone because a private server's key may be a common word, which a reply could hold by chance.
    """
    return content.replace(key.encode(), b"[key]") if len(key) >= MIN_KEY_LENGTH else content


def _format_message(condition: Condition, provider_message: str, key: str) -> str:
    if condition == Condition.KEY_REJECTED:
        # Providers quote a part of the key that they turn away.
        return "it rejected the key."
    for pattern, replacement in _REPLACEMENT_MESSAGES.items():
        if re.match(pattern, provider_message):
            return replacement
    return redact_key(one_line(provider_message).encode(), key).decode()[:300] or "it gave no reason."


def _wait_in_message(condition: Condition, provider_message: str) -> int:
    if condition not in (Condition.RATE_LIMIT, Condition.OUTAGE):
        return 0
    return min(conditions.seconds_to_wait(provider_message), _MAX_WAIT_SECONDS)


def _wait_in_headers(response: httpx.Response) -> int:
    """Returns how many seconds a response's headers ask us to wait before retrying, or 0 if they do not say.

    It reads `retry-after`, or else `x-ratelimit-reset`, in which OpenRouter gives a Unix time in milliseconds. The
    result is at most `_MAX_WAIT_SECONDS`.
    """
    retry_after = response.headers.get("retry-after", "")
    reset = response.headers.get("x-ratelimit-reset", "")
    parsers: list[Callable[[], float]] = [
        lambda: float(retry_after),
        lambda: parsedate_to_datetime(retry_after).timestamp() - time.time(),
        lambda: int(reset) / 1000 - time.time(),
    ]
    for parse in parsers:
        with suppress(ValueError, OverflowError):
            return min(max(0, math.ceil(parse())), _MAX_WAIT_SECONDS)
    return 0
