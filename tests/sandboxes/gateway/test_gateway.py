import base64
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandboxes.gateway import server
from sandboxes.gateway.json_http import JsonHandler, decoded, encoded
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.network import socket_servers
from sandboxes.providers import conditions
from sandboxes.providers.pricing import Prices, Rates, Usage
from sandboxes.providers.protocol import Reply
from sandboxes.providers.table import PROVIDERS
from sandboxes.scripted import provider as scripted

PRICES = Prices(input="10", cache_read="1", cache_write="12.5", output="50")
KEY = "made-up-key-0123456789"


@pytest.fixture(params=PROVIDERS)
def provider(request):
    return PROVIDERS[request.param]


@contextmanager
def gateway(provider, origin, limit=None):
    session = GatewaySession(Route(provider, origin, KEY, "m", PRICES, limit, "pin"))
    with (
        server.serve_gateway(session) as socket,
        httpx.Client(transport=httpx.HTTPTransport(uds=str(socket))) as client,
    ):

        def post(path="", token=session.token, **fields):
            body, route = {"model": "m", "stream": True, **fields}, provider.routes[0]
            if provider.wire == "bedrock":
                route = provider.routes[not body.pop("stream")].replace("MODEL", body.pop("model"))
                body["anthropic_version"] = "bedrock-2023-05-31"
            # A client speaks to the gateway as to OpenAI itself.
            headers = (PROVIDERS["openai"] if provider.name == "azure" else provider).auth_headers(token)
            return client.post(f"http://gateway{path or route}", json=body, headers=headers)

        yield session, post


def answering(status, body, headers=None):
    class Handler(JsonHandler):
        def answer(self):
            self.read_json()
            self.send_whole(status, body, headers)

    return socket_servers.serve_on_loopback(Handler)


@pytest.mark.parametrize("stream", [True, False])
def test_it_swaps_the_token_for_the_key_and_meters_the_reply(provider, stream):
    with scripted.serve_provider([], KEY) as upstream, gateway(provider, upstream.origin) as (session, post):
        response = post(stream=stream)
    framed = b"".join(map(base64.b64decode, re.findall(rb'"bytes": ?"(.*?)"', response.content)))
    assert (response.status_code, b"Done." in response.content + framed) == (200, True)
    assert (session.traffic.answered, session.traffic.models) == (1, ("m",))
    usage = session.traffic.usage
    assert session.traffic.microdollars == usage.input * 10 + usage.output * 50 > 0


@pytest.mark.parametrize("content", ['"é \\ud83d\\ude00"', '"cut in half \\ud83d"', "[" * 400 + "]" * 400])
def test_what_a_client_says_reaches_the_provider_unchanged(content):
    body = f'{{"model": "m", "messages": [{{"role": "user", "content": "Hello", "more": {content}}}]}}'
    with scripted.serve_provider([], KEY) as upstream:
        session = GatewaySession(Route(PROVIDERS["anthropic"], upstream.origin, KEY, "m", PRICES))
        with (
            server.serve_gateway(session) as socket,
            httpx.Client(transport=httpx.HTTPTransport(uds=str(socket))) as client,
        ):
            client.post("http://gateway/v1/messages", content=body, headers={"x-api-key": session.token})
    assert upstream.requests == [json.loads(body)]


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


@given(ANY_JSON, st.booleans(), st.sampled_from(["utf-8", "utf-8-sig"]))
def test_the_quick_way_reads_and_writes_json_as_the_standard_library_does(value, is_ascii, encoding):
    body = json.dumps({"value": value}, ensure_ascii=is_ascii).encode(encoding, "surrogatepass")
    assert repr(decoded(body)) == repr(json.loads(body))
    assert json.loads(encoded(decoded(body))) == json.loads(encoded(json.loads(body)))


def test_it_refuses_another_token_route_or_model_and_those_are_no_provider_conditions(provider):
    with scripted.serve_provider([], KEY) as upstream, gateway(provider, upstream.origin) as (session, post):
        statuses = [each.status_code for each in (post(token=KEY), post(path="/v1/files"), post(model="other"))]
    # On Bedrock another model is another route.
    assert statuses == [401, 404, 404 if provider.wire == "bedrock" else 400]
    assert (upstream.requests, session.traffic.conditions) == ([], ())


def test_it_strips_what_would_have_openai_browse_even_inside_the_input():
    function = {"type": "function", "name": "f", "parameters": {"properties": {"tools": {"type": "array"}}}}
    nested = {"type": "additional_tools", "tools": [{"type": "namespace", "tools": [function, {"type": "mcp"}]}]}
    picture = {"type": "message", "content": [{"type": "input_image", "image_url": "https://example.org/a.png"}]}
    with scripted.serve_provider([], KEY) as upstream, gateway(PROVIDERS["openai"], upstream.origin) as (session, post):
        post(
            tools=[{"type": "web_search"}, function], input=[nested, picture, {"id": "stored"}], prompt={"id": "stored"}
        )
    [seen] = upstream.requests
    assert seen["tools"] == seen["input"][0]["tools"][0]["tools"] == [function]
    assert "example.org" not in json.dumps(seen)
    assert session.traffic.removed == (
        "field prompt",
        "input None",
        "source input_image",
        "tools mcp",
        "tools web_search",
    )


def test_it_strips_what_would_have_anthropic_browse():
    document = {"type": "document", "source": {"type": "url", "url": "https://example.org/a.pdf"}}
    messages = [{"role": "user", "content": [{"type": "tool_result", "content": [document]}]}]
    with (
        scripted.serve_provider([], KEY) as upstream,
        gateway(PROVIDERS["anthropic"], upstream.origin) as (session, post),
    ):
        post(tools=[{"type": "web_search_20250305"}, {"name": "Bash"}], messages=messages, mcp_servers=[{}])
    [seen] = upstream.requests
    assert (seen["tools"], "example.org" in json.dumps(seen)) == ([{"name": "Bash"}], False)
    assert session.traffic.removed == ("field mcp_servers", "source url", "tools web_search_20250305")


def test_parallel_requests_cannot_pass_the_spending_limit_together(provider):
    with scripted.serve_provider([], KEY) as upstream, gateway(provider, upstream.origin, limit=1) as (session, post):
        with ThreadPoolExecutor(8) as pool:
            statuses = sorted(pool.map(lambda _: post().status_code, range(8)))
        assert session.over.is_set()
    assert (statuses, len(upstream.requests)) == ([200] + [400] * 7, 1)


@pytest.mark.parametrize(("limit", "at_once"), [(None, 8), (100 * 10**6, 8), (20 * 10**6, 2), (5 * 10**6, 1)])
def test_requests_go_side_by_side_only_while_the_limit_has_room_for_them_all(limit, at_once):
    session = GatewaySession(Route(PROVIDERS["openai"], "", KEY, "m", PRICES, limit))
    assert session._most_at_once == at_once


@pytest.mark.parametrize(("status", "seen"), [(401, ("key_rejected",)), (429, ("rate_limit",)), (500, ("outage",))])
def test_it_records_a_provider_s_condition_and_never_repeats_the_key(provider, status, seen):
    with (
        answering(status, f'{{"error": "bad {KEY}"}}'.encode(), {"retry-after": "7"}) as port,
        gateway(provider, f"http://127.0.0.1:{port}") as (session, post),
    ):
        response = post()
    assert (response.status_code, session.traffic.conditions, session.traffic.retry_after) == (status, seen, 7)
    assert KEY not in response.text + session.traffic.model_dump_json() + repr(session.route)


def test_a_stream_that_is_cut_short_is_a_condition(provider):
    with (
        answering(200, b'data: {"type": "ping"}\n\n', {"content-type": "text/event-stream"}) as port,
        gateway(provider, f"http://127.0.0.1:{port}") as (session, post),
        pytest.raises(httpx.RemoteProtocolError),
    ):
        post()
    assert (session.traffic.conditions, session.traffic.answered) == (("cut_short",), 0)
    assert (session.traffic.estimated, session.traffic.microdollars) == (0, 0)


@pytest.mark.parametrize(
    ("name", "whole"),
    [
        (
            "openai",
            {"object": "response", "usage": {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 800}}},
        ),
        ("openrouter", {"usage": {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 800}}}),
        ("anthropic", {"type": "message", "usage": {"input_tokens": 200, "cache_read_input_tokens": 800}}),
    ],
)
def test_cached_tokens_cost_the_same_however_a_provider_counts_them(name, whole):
    PROVIDERS[name].read(whole, reply := Reply())
    assert PRICES.microdollars(reply.usage) == 2800
    assert Prices(input="10").microdollars(reply.usage) is None


@pytest.mark.parametrize(
    ("name", "event", "tool"),
    [
        ("openai", {"type": "response.output_item.done", "item": {"type": "web_search_call"}}, "web_search_call"),
        ("anthropic", {"type": "content_block_start", "content_block": {"type": "server_tool_use", "name": "s"}}, "s"),
        ("openai", {"annotation": {"type": "url_citation"}}, "url_citation"),
        (
            "anthropic",
            {"type": "message_delta", "usage": {"server_tool_use": {"web_search_requests": 1}}},
            "server tools",
        ),
        ("openrouter", {"choices": [{"delta": {"annotations": [{"url_citation": {"url": "x"}}]}}]}, "url_citation"),
        ("openrouter", {"usage": {"is_byok": True}}, "the account's own upstream key"),
    ],
)
def test_a_provider_side_tool_in_a_reply_is_noticed(name, event, tool):
    PROVIDERS[name].read(event, reply := Reply())
    assert reply.server_tools == {tool}


def test_openrouter_is_pinned_and_stripped_of_what_would_browse_or_reroute():
    function, inline = {"type": "function"}, {"type": "image_url", "image_url": {"url": "data:image/png;base64,"}}
    remote = [{"type": "image_url", "image_url": {"url": "https://example.org/a"}}, {"type": "file", "file": {}}]
    routing = {"provider": {"order": ["mine"]}, "models": ["other"], "plugins": [{"id": "web"}], "preset": "mine"}
    with (
        scripted.serve_provider([], KEY) as upstream,
        gateway(PROVIDERS["openrouter"], upstream.origin) as (session, post),
    ):
        assert post(model="m:online").status_code == 400
        messages = [{"role": "user", "content": [inline, *remote], "tools": [{}]}]
        post(tools=[{"type": "openrouter:web_search"}, function], messages=messages, **routing)
    [seen] = upstream.requests
    assert seen["provider"] == {"order": ["pin"], "only": ["pin"], "allow_fallbacks": False}
    assert (set(seen), seen["tools"]) == ({"model", "stream", "tools", "messages", "provider"}, [function])
    assert [part["type"] for part in seen["messages"][0]["content"]] == ["image_url", "text", "text"]
    assert (len(session.traffic.removed), session.traffic.upstreams) == (8, ("pin",))


WORDS = st.sampled_from(
    [
        *(
            "type",
            "tools",
            "tool",
            "source",
            "definition",
            "content",
            "messages",
            "input",
            "image_url",
            "tool_choice",
            "id",
        ),
        *("function", "tool_addition", "usage", "choices", "error", "message", "response", "delta", "message_start"),
    ]
)
JSON = st.recursive(st.none() | st.integers() | WORDS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner))


@given(st.sampled_from(list(PROVIDERS.values())), st.dictionaries(WORDS, JSON))
def test_any_request_can_be_restricted_and_once_is_enough(wire, sent):
    wire.restrict(sent, "pin")
    once = json.loads(json.dumps(sent))
    wire.restrict(sent, "pin")
    assert sent == once


@pytest.mark.parametrize(
    ("status", "error", "condition"),
    [
        (429, {"code": "insufficient_quota"}, "no_credit"),
        (400, {"type": "invalid_request_error", "message": "Your credit balance is too low to go on."}, "no_credit"),
        (
            400,
            {"type": "invalid_request_error", "message": "No field 'Your credit balance is too low'"},
            "unknown_error",
        ),
        (
            429,
            {"code": "rate_limit_exceeded", "message": "Request too large for gpt-5.5 on tokens per min"},
            "not_allowed",
        ),
        (403, {"type": "permission_error"}, "not_allowed"),
        (403, {"code": 403, "metadata": {"error_type": "permission_denied"}}, "not_allowed"),
        (403, {"code": 403, "metadata": {"reasons": ["violence"]}}, "against_policy"),
        (404, {"code": "model_not_found"}, "not_allowed"),
        (404, {"code": 404, "message": "No endpoints found that support image input"}, "malformed"),
        (413, {"type": "request_too_large"}, "context_limit"),
        (400, {"code": "context_length_exceeded"}, "context_limit"),
        (529, "Overloaded", "outage"),
        (0, {"type": "overloaded_error"}, "outage"),
        (0, {"code": 502}, "outage"),
        (0, {"code": "invalid_prompt"}, "malformed"),
        (0, {"code": "credit_balance_exhausted"}, "no_credit"),
        (0, {"code": "429", "message": "Too fast."}, "rate_limit"),
        (429, {"code": "context_length_exceeded"}, "rate_limit"),
        (400, {"message": "The model returned the following errors: prompt is too long"}, "context_limit"),
        (400, {"code": 400, "metadata": {"raw": '{"error": {"message": "prompt is too long"}}'}}, "context_limit"),
        (400, {"type": "invalid_request_error", "message": "Something else."}, "unknown_error"),
        (500, {"message": "messages: Field required"}, "outage"),
        (403, {"message": "Your organization may not send images.", "param": "input"}, "not_allowed"),
        (0, None, "unknown_error"),
    ],
)
def test_what_an_error_means(status, error, condition):
    assert conditions.of(error, status) == condition


def test_a_rate_limit_is_waited_out_unseen_and_recorded_with_its_reset_time(provider):
    with scripted.serve_provider([], KEY) as upstream, gateway(provider, upstream.origin) as (session, post):
        upstream.choose_failure = lambda request, turn: 429 if len(upstream.requests) == 1 else None
        assert post().status_code == 200
    assert (session.traffic.conditions, session.traffic.ended_in_condition) == (("rate_limit",), False)
    assert session.traffic.lost_milliseconds >= 1000
    with answering(429, b"", {"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}) as port:
        with gateway(provider, f"http://127.0.0.1:{port}") as (session, post):
            post()
        [incident] = session.traffic.incidents
    assert (incident.resets_at > incident.at, session.traffic.retry_after) == (True, 3600)


def test_long_prompts_and_hour_long_caches_have_their_own_prices():
    usage = {"input_tokens": 10, "cache_creation_input_tokens": 90, "cache_creation": {"ephemeral_1h_input_tokens": 60}}
    PROVIDERS["anthropic"].read({"type": "message_start", "message": {"usage": usage}}, reply := Reply())
    PROVIDERS["anthropic"].read({"type": "message_delta", "usage": {"cache_creation_input_tokens": 90}}, reply)
    assert reply.usage == Usage(input=10, cache_write=30, cache_write_hour=60)
    prices = Prices(input="1", cache_write="2", cache_write_hour="3", long_after=100, long=Rates(input="10"))
    longer = reply.usage + Usage(input=1)
    assert [prices.microdollars(reply.usage), prices.microdollars(longer), prices.max_microdollars(longer)] == [
        250,
        None,
        1910,
    ]


def test_openrouter_s_own_figure_for_the_cost_is_taken():
    PROVIDERS["openrouter"].read({"usage": {"prompt_tokens": 9, "cost": 0.00123}}, reply := Reply())
    assert reply.microdollars == 1230
