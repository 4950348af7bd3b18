import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from sandboxes import sockets
from sandboxes.gateway import server
from sandboxes.gateway.exchange import JsonHandler
from sandboxes.gateway.metering import Prices
from sandboxes.gateway.protocol import Reply
from sandboxes.gateway.providers import PROVIDERS
from sandboxes.gateway.session import Route, Session
from sandboxes.scripted import provider as scripted

PRICES = Prices(input="10", cache_read="1", cache_write="12.5", output="50")
KEY = "made-up-key-0123456789"


@pytest.fixture(params=PROVIDERS)
def provider(request):
    return PROVIDERS[request.param]


@contextmanager
def gateway(provider, origin, limit=None):
    session = Session(Route(provider, origin, KEY, "m", PRICES, limit))
    with server.serving(session) as socket, httpx.Client(transport=httpx.HTTPTransport(uds=str(socket))) as client:

        def post(path=provider.routes[0], token=session.token, **fields):
            body = {"model": "m", "stream": True, **fields}
            return client.post(f"http://gateway{path}", json=body, headers=provider.authorisation(token))

        yield session, post


def answering(status, body, headers=None):
    class Handler(JsonHandler):
        def answer(self):
            self.read_json()
            self.send_whole(status, body, headers)

    return sockets.on_loopback(Handler)


@pytest.mark.parametrize("stream", [True, False])
def test_it_swaps_the_token_for_the_key_and_meters_the_reply(provider, stream):
    with scripted.serving([], KEY) as upstream, gateway(provider, upstream.origin) as (session, post):
        response = post(stream=stream)
    assert (response.status_code, "Done." in response.text) == (200, True)
    assert (session.traffic.answered, session.traffic.models) == (1, ("m",))
    usage = session.traffic.usage
    assert session.microdollars == usage.input * 10 + usage.output * 50 > 0


def test_it_refuses_another_token_route_or_model_and_those_are_no_provider_conditions(provider):
    with scripted.serving([], KEY) as upstream, gateway(provider, upstream.origin) as (session, post):
        statuses = [each.status_code for each in (post(token=KEY), post(path="/v1/files"), post(model="other"))]
    assert (statuses, upstream.requests, session.traffic.conditions) == ([401, 404, 400], [], ())


def test_it_strips_what_would_have_openai_browse_even_inside_the_input():
    function = {"type": "function", "name": "f", "parameters": {"properties": {"tools": {"type": "array"}}}}
    nested = {"type": "additional_tools", "tools": [{"type": "namespace", "tools": [function, {"type": "mcp"}]}]}
    picture = {"type": "message", "content": [{"type": "input_image", "image_url": "https://example.org/a.png"}]}
    with scripted.serving([], KEY) as upstream, gateway(PROVIDERS["openai"], upstream.origin) as (session, post):
        post(tools=[{"type": "web_search"}, function], input=[nested, picture], prompt={"id": "stored"})
    [seen] = upstream.requests
    assert seen["tools"] == seen["input"][0]["tools"][0]["tools"] == [function]
    assert "example.org" not in json.dumps(seen)
    assert session.traffic.removed == ("field prompt", "source input_image", "tools mcp", "tools web_search")


def test_it_strips_what_would_have_anthropic_browse():
    document = {"type": "document", "source": {"type": "url", "url": "https://example.org/a.pdf"}}
    messages = [{"role": "user", "content": [{"type": "tool_result", "content": [document]}]}]
    with scripted.serving([], KEY) as upstream, gateway(PROVIDERS["anthropic"], upstream.origin) as (session, post):
        post(tools=[{"type": "web_search_20250305"}, {"name": "Bash"}], messages=messages, mcp_servers=[{}])
    [seen] = upstream.requests
    assert (seen["tools"], "example.org" in json.dumps(seen)) == ([{"name": "Bash"}], False)
    assert session.traffic.removed == ("field mcp_servers", "source url", "tools web_search_20250305")


def test_parallel_requests_cannot_pass_the_spending_limit_together(provider):
    with scripted.serving([], KEY) as upstream, gateway(provider, upstream.origin, limit=1) as (session, post):
        with ThreadPoolExecutor(8) as pool:
            statuses = sorted(pool.map(lambda _: post().status_code, range(8)))
        assert session.over.is_set()
    assert (statuses, len(upstream.requests)) == ([200] + [400] * 7, 1)


@pytest.mark.parametrize(
    ("status", "conditions"), [(401, ("key_rejected",)), (429, ("rate_limit",)), (500, ("outage",)), (400, ())]
)
def test_it_tells_a_provider_s_condition_from_a_bad_request_and_never_repeats_the_key(provider, status, conditions):
    with (
        answering(status, f'{{"error": "bad {KEY}"}}'.encode(), {"retry-after": "7"}) as port,
        gateway(provider, f"http://127.0.0.1:{port}") as (session, post),
    ):
        response = post()
    assert (response.status_code, session.traffic.conditions, session.traffic.retry_after) == (status, conditions, 7)
    assert KEY not in response.text + session.traffic.model_dump_json() + repr(session.route)


def test_a_stream_that_is_cut_short_is_a_condition(provider):
    with (
        answering(200, b'data: {"type": "ping"}\n\n', {"content-type": "text/event-stream"}) as port,
        gateway(provider, f"http://127.0.0.1:{port}") as (session, post),
    ):
        post()
    assert (session.traffic.conditions, session.traffic.answered) == (("cut_short",), 0)


@pytest.mark.parametrize(
    ("name", "whole"),
    [
        (
            "openai",
            {"object": "response", "usage": {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 800}}},
        ),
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
    ],
)
def test_a_provider_side_tool_in_a_reply_is_noticed(name, event, tool):
    PROVIDERS[name].read(event, reply := Reply())
    assert reply.server_tools == {tool}
