"""One question to a model, with no tools, over a provider's own API."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import httpx

from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.host import http
from sandboxes.providers import failures
from sandboxes.providers.anthropic import workspace_header
from sandboxes.providers.conditions import AGENTS, LASTING
from sandboxes.providers.failures import Failure
from sandboxes.providers.protocol import Json, Reply
from sandboxes.providers.table import PROVIDERS, base_url

MAX_OUTPUT_TOKENS = 8000


@dataclass(frozen=True)
class _Api:
    route: str
    headers: Callable[[str], dict[str, str]]
    request: Callable[[str, str], Json]
    # The answer's text, and whether the model finished it.
    answer: Callable[[Any], tuple[str, bool]]


def _texts(parts: list[Json], kind: str) -> str:
    return "".join(part["text"] for part in parts if part["type"] == kind)


APIS = {
    "anthropic": _Api(
        "/v1/messages",
        lambda key: {"x-api-key": key, "anthropic-version": "2023-06-01"},
        lambda rules, data: {
            "system": rules,
            "messages": [{"role": "user", "content": data}],
            "max_tokens": MAX_OUTPUT_TOKENS,
        },
        lambda reply: (_texts(reply["content"], "text"), reply["stop_reason"] == "end_turn"),
    ),
    "openai": _Api(
        "/v1/responses",
        PROVIDERS["openai"].auth_headers,
        lambda rules, data: {
            "instructions": rules,
            "input": data,
            "store": False,
            "max_output_tokens": MAX_OUTPUT_TOKENS,
        },
        lambda reply: (
            "".join(_texts(item["content"], "output_text") for item in reply["output"] if item["type"] == "message"),
            reply["status"] == "completed",
        ),
    ),
    "openrouter": _Api(
        "/v1/chat/completions",
        PROVIDERS["openrouter"].auth_headers,
        lambda rules, data: {
            "messages": [{"role": "system", "content": rules}, {"role": "user", "content": data}],
            "max_tokens": MAX_OUTPUT_TOKENS,
        },
        lambda reply: (reply["choices"][0]["message"]["content"] or "", reply["choices"][0]["finish_reason"] == "stop"),
    ),
}


class Unanswered(Fault):
    """The provider failed in a way that may pass. The job waits `retry_after` seconds before it asks again."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.retry_after = failure.retry_after


def complete(
    provider: str,
    model: str,
    key: str,
    rules: str,
    data: str,
    anthropic_workspace: str = "",
    on_billed: Callable[[Reply], object] = lambda reply: None,
) -> str:
    """Returns the model's answer. `on_billed` is given the reply's usage, unless it is unknown what was billed.

    Raises a Refusal for a failure that is known to last, such as a key with no credit, and a Fault for any other.
    """
    api = APIS[provider]
    url = base_url(PROVIDERS[provider]) + api.route
    headers = api.headers(key) | workspace_header(anthropic_workspace if provider == "anthropic" else "")
    try:
        with http.create_client(url, seconds=300) as client:
            response = client.post(url, headers=headers, json={"model": model, **api.request(rules, data)})
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.InvalidURL):
            on_billed(Reply())
        raise Fault(f"{provider} could not be reached ({type(error).__name__}).") from error
    if response.status_code != 200:
        on_billed(Reply())
        raise _error_for(provider, failures.of_response(response, response.content, provider, key))
    reply = Reply()
    try:
        PROVIDERS[provider].read(whole := response.json(), reply)
        if reply.condition:
            raise _error_for(provider, failures.of_reply(reply, provider, key))
        text, finished = api.answer(whole)
        has_text = bool(text.strip())
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Fault(f"The reply from {provider} could not be read.") from error
    finally:
        # What was billed is unknown only if the model wrote something and the provider gave no usage.
        if reply.condition or reply.usage.total or not reply.has_output:
            on_billed(reply)
    if not finished or not has_text:
        raise Fault(f"{model} did not finish its answer.")
    return text


def _error_for(provider: str, failure: Failure) -> Exception:
    if failure.condition == "key_rejected":
        return Refusal(Code.KEY_REJECTED, f"{provider} rejected the key.")
    if failure.condition in LASTING:
        return Refusal(Code.KEY_REJECTED, failure.message)
    return Refusal(Code.REFUSED, failure.message) if failure.condition in AGENTS else Unanswered(failure)
