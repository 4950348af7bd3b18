"""Asks a model one question, with no tools and no agent, over a provider's own API. Specs are drafted this way."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx

from fullbench.error_codes import Code
from fullbench.errors import Fault, Refusal
from fullbench.host import http
from sandboxes.providers import failures
from sandboxes.providers.conditions import CAUSED_BY_AGENT, PERMANENT, Condition
from sandboxes.providers.failures import Failure
from sandboxes.providers.google import list_parts
from sandboxes.providers.protocol import Json, Provider, Reply, WireFormat
from sandboxes.providers.table import base_url

MAX_OUTPUT_TOKENS = 8000


@dataclass(frozen=True)
class _Api:
    """The way to ask a single question in one wire format."""

    route: str
    # Returns a request's body, less its model, from the instructions and the user's message.
    build_request: Callable[[str, str], Json]
    # Returns the answer's text, and whether the model finished it.
    parse_answer: Callable[[Any], tuple[str, bool]]


def _anthropic_request(instructions: str, message: str) -> Json:
    return {"system": instructions, "messages": [{"role": "user", "content": message}], "max_tokens": MAX_OUTPUT_TOKENS}


def _anthropic_answer(body: Any) -> tuple[str, bool]:
    return _join_text(body["content"], "text"), body["stop_reason"] == "end_turn"


def _openai_request(instructions: str, message: str) -> Json:
    return {"instructions": instructions, "input": message, "store": False, "max_output_tokens": MAX_OUTPUT_TOKENS}


def _openai_answer(body: Any) -> tuple[str, bool]:
    texts = [_join_text(item["content"], "output_text") for item in body["output"] if item["type"] == "message"]
    return "".join(texts), body["status"] == "completed"


def _chat_request(instructions: str, message: str) -> Json:
    messages = [{"role": "system", "content": instructions}, {"role": "user", "content": message}]
    return {"messages": messages, "max_tokens": MAX_OUTPUT_TOKENS}


def _chat_answer(body: Any) -> tuple[str, bool]:
    choice = body["choices"][0]
    return choice["message"]["content"] or "", choice["finish_reason"] == "stop"


def _gemini_request(instructions: str, message: str) -> Json:
    return {
        "systemInstruction": {"parts": [{"text": instructions}]},
        "contents": [{"role": "user", "parts": [{"text": message}]}],
        "generationConfig": {"maxOutputTokens": MAX_OUTPUT_TOKENS},
    }


def _gemini_answer(body: Any) -> tuple[str, bool]:
    candidate = body["candidates"][0]
    texts = [part.get("text", "") for part in list_parts(candidate) if not part.get("thought")]
    return "".join(texts), candidate["finishReason"] == "STOP"


def _join_text(parts: list[Json], kind: str) -> str:
    return "".join(part["text"] for part in parts if part["type"] == kind)


_APIS = {
    WireFormat.MESSAGES: _Api("/v1/messages", _anthropic_request, _anthropic_answer),
    WireFormat.BEDROCK: _Api("/model/MODEL/invoke", _anthropic_request, _anthropic_answer),
    WireFormat.RESPONSES: _Api("/v1/responses", _openai_request, _openai_answer),
    WireFormat.OPENROUTER: _Api("/v1/chat/completions", _chat_request, _chat_answer),
    WireFormat.CHAT: _Api("/v1/chat/completions", _chat_request, _chat_answer),
    WireFormat.GEMINI: _Api("/v1beta/models/MODEL:generateContent", _gemini_request, _gemini_answer),
}


@dataclass(frozen=True)
class Model:
    """A model to ask, and the way to reach it."""

    provider: Provider
    name: str
    key: str = field(repr=False)
    headers: Mapping[str, str] = field(default_factory=dict)
    # The provider's address must not be a private one.
    only_public: bool = False


class TransientProviderError(Fault):
    """The provider failed in a way that may be temporary. The job waits `retry_after` seconds before it asks again."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.message)
        self.retry_after = failure.retry_after


def complete(
    model: Model, instructions: str, message: str, on_billed: Callable[[Reply], object] = lambda reply: None
) -> str:
    """Sends one message to a model, and returns the text of its answer.

    `on_billed` is called with a `Reply` that says what the request used, which is empty if nothing was billed. It is
    not called if what the provider billed is unknown.

    Raises a Refusal for a failure that is known to last, such as a key with no credit, and a Fault for any other
    failure.
    """
    provider = model.provider
    api = _APIS[provider.wire]
    url = base_url(provider) + provider.upstream_path(api.route).replace("MODEL", quote(model.name, safe=""))
    headers = {**provider.extra_headers, **provider.auth_headers(model.key), **model.headers}
    request = api.build_request(instructions, message)
    if provider.wire == WireFormat.MESSAGES:
        headers["anthropic-version"] = "2023-06-01"
    if provider.wire == WireFormat.BEDROCK:
        request["anthropic_version"] = "bedrock-2023-05-31"
    if "MODEL" not in api.route:
        request["model"] = model.name
    try:
        with http.create_client(url, seconds=300, only_public=model.only_public) as client:
            response = client.post(url, headers=headers, json=request)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.InvalidURL):
            on_billed(Reply())
        raise Fault(f"{provider.name} could not be reached ({type(error).__name__}).") from error
    if response.status_code != 200:
        on_billed(Reply())
        raise _error_for(provider, failures.from_response(response, response.content, provider.name, model.key))
    text = _read_answer(response, provider, model.key, on_billed)
    if not text:
        raise Fault(f"{model.name} did not finish its answer.")
    return text


def _read_answer(response: httpx.Response, provider: Provider, key: str, on_billed: Callable[[Reply], object]) -> str:
    """Returns the model's text from a provider's response with status 200, or "" if it is blank or unfinished.

    Calls `on_billed` with the reply's usage, unless that is unknown. Raises a Refusal or a Fault if the response
    holds an error or cannot be read.
    """
    reply = Reply()
    try:
        body = response.json()
        provider.read_event(body, reply)
        if reply.condition:
            raise _error_for(provider, failures.from_reply(reply, provider.name, key))
        text, is_finished = _APIS[provider.wire].parse_answer(body)
        return text if text.strip() and is_finished else ""
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Fault(f"The reply from {provider.name} could not be read.") from error
    finally:
        # What was billed is unknown only if the model wrote something and the provider gave no usage.
        if reply.condition or reply.usage.total or not reply.has_output:
            on_billed(reply)


def _error_for(provider: Provider, failure: Failure) -> Exception:
    if failure.condition == Condition.KEY_REJECTED:
        return Refusal(Code.KEY_REJECTED, f"{provider.name} rejected the key.")
    if failure.condition in PERMANENT:
        return Refusal(Code.KEY_REJECTED, failure.message)
    if failure.condition in CAUSED_BY_AGENT:
        return Refusal(Code.REFUSED, failure.message)
    return TransientProviderError(failure)
