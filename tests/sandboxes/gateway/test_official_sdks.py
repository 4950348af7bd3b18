"""Each provider's official SDK, with strict parsing, through the gateway to the scripted provider."""

from contextlib import contextmanager

import anthropic
import httpx2
import openai
import pytest
from google import genai

from sandboxes.conversations.recorder import Recorder, turns_in
from sandboxes.conversations.transcripts import parse_turns
from sandboxes.gateway import server
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.providers.pricing import Prices
from sandboxes.providers.table import get_provider
from sandboxes.scripted import provider as scripted

pytestmark = pytest.mark.integration

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
MESSAGES = [{"role": "user", "content": "Go"}]


@contextmanager
def gateway(provider):
    """Yields a session, an HTTP client that reaches its gateway, and the transcript that it writes."""
    with scripted.serve_provider(["echo hi"]) as upstream:
        session = GatewaySession(Route(provider, upstream.origin, upstream.key, "m", Prices()))
        transcript = bytearray()
        session.listeners.append(Recorder(provider.wire, transcript))
        with (
            server.serve_gateway(session) as socket,
            httpx2.Client(transport=httpx2.HTTPTransport(uds=str(socket))) as http,
        ):
            yield session, http, transcript


def ask_chat(token, http, stream):
    client = openai.OpenAI(
        base_url=f"{server.URL}/v1", api_key=token, http_client=http, _strict_response_validation=True
    )
    tools = [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}]
    reply = client.chat.completions.create(model="m", messages=MESSAGES, tools=tools, stream=stream)
    usage = (list(reply)[-1] if stream else reply).usage
    return usage.prompt_tokens, usage.completion_tokens


def ask_responses(token, http, stream):
    client = openai.OpenAI(
        base_url=f"{server.URL}/v1", api_key=token, http_client=http, _strict_response_validation=True
    )
    reply = client.responses.create(
        model="m", input="Go", tools=[{"type": "function", "name": "bash", "parameters": SCHEMA}], stream=stream
    )
    usage = (list(reply)[-1].response if stream else reply).usage
    return usage.input_tokens, usage.output_tokens


def ask_messages(token, http, stream):
    client = anthropic.Anthropic(base_url=server.URL, api_key=token, http_client=http, _strict_response_validation=True)
    request = {
        "model": "m",
        "messages": MESSAGES,
        "max_tokens": 99,
        "tools": [{"name": "bash", "input_schema": SCHEMA}],
    }
    if not stream:
        usage = client.messages.create(**request).usage
    else:
        with client.messages.stream(**request) as events:
            usage = events.get_final_message().usage
    return usage.input_tokens, usage.output_tokens


def ask_gemini(token, http, stream):
    client = genai.Client(api_key=token, http_options={"base_url": server.URL, "httpx_client": http})
    tools = [{"function_declarations": [{"name": "bash", "parameters_json_schema": SCHEMA}]}, {"google_search": {}}]
    request = {"model": "m", "contents": "Go", "config": {"tools": tools}}
    reply = (
        list(client.models.generate_content_stream(**request))[-1]
        if stream
        else client.models.generate_content(**request)
    )
    usage = reply.usage_metadata
    return usage.prompt_token_count, usage.candidates_token_count + usage.thoughts_token_count


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("name", "wire", "ask"),
    [
        ("openai", "chat", ask_chat),
        ("openai", "responses", ask_responses),
        ("anthropic", "", ask_messages),
        ("google", "", ask_gemini),
    ],
)
def test_the_sdk_reads_the_reply_and_counts_what_the_gateway_does(name, wire, ask, stream):
    with gateway(get_provider(name, wire=wire)) as (session, http, transcript):
        counted = ask(session.token, http, stream)
    assert counted == (session.traffic.usage.prompt, session.traffic.usage.output)
    assert session.traffic.removed == (("tools googleSearch",) if name == "google" else ())
    turns = [(turn.kind, turn.text) for turn in parse_turns(bytes(transcript), turns_in) if turn.kind != "thought"]
    assert turns == [("told", "Go"), ("did", "echo hi")]


def test_nothing_that_makes_google_fetch_or_run_something_gets_through_in_either_spelling():
    remote = {"file_data": {"file_uri": "https://example.org/fix"}}
    request = {
        "contents": [
            {
                "parts": [
                    dict(remote),
                    {"functionResponse": {"name": "a", "response": {"fileData": 1}, "parts": [dict(remote)]}},
                ]
            }
        ],
        "tools": {"url_context": {}, "codeExecution": {}},
        "cachedContent": "cachedContents/1",
        "generation_config": {"response_modalities": ["IMAGE"], "thinking_config": {}},
    }
    assert len(get_provider("google").filter_request(request, "")) == 6
    assert "example.org" not in str(request)
    assert request["contents"][0]["parts"][1]["functionResponse"]["response"] == {"fileData": 1}
    assert (request["tools"], request["generation_config"]) == ([], {"thinking_config": {}})
