"""What the gateway forwards, refuses, strips and meters, for every provider."""

import base64
import json
import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.providers.protocol import WireFormat
from sandboxes.providers.table import PROVIDERS
from sandboxes.scripted import provider as scripted
from tests.sandboxes.gateway.helpers import KEY, PRICES, connect, fixed_provider, gateway

pytestmark = pytest.mark.integration


@pytest.fixture(params=PROVIDERS)
def provider(request):
    return PROVIDERS[request.param]


@pytest.fixture
def upstream():
    with scripted.serve_provider([], KEY) as scripted_provider:
        yield scripted_provider


@pytest.mark.parametrize("stream", [True, False])
def test_the_token_is_swapped_for_the_key_and_the_reply_is_metered(provider, upstream, stream):
    with gateway(provider, upstream.origin) as (session, post):
        response = post(stream=stream)
    assert response.status_code == 200
    bedrock_events = b"".join(map(base64.b64decode, re.findall(rb'"bytes": ?"(.*?)"', response.content)))
    assert b"Done." in response.content + bedrock_events
    assert session.traffic.answered == 1
    assert session.traffic.models == ("m",)
    usage = session.traffic.usage
    assert session.traffic.microdollars == usage.input * 10 + usage.output * 50
    assert session.traffic.microdollars > 0


@pytest.mark.parametrize("content", ['"é \\ud83d\\ude00"', '"cut in half \\ud83d"', "[" * 400 + "]" * 400])
def test_what_a_client_says_reaches_the_provider_unchanged(upstream, content):
    body = f'{{"model": "m", "messages": [{{"role": "user", "content": "Hello", "more": {content}}}]}}'
    session = GatewaySession(Route(PROVIDERS["anthropic"], upstream.origin, KEY, "m", PRICES))
    with connect(session) as client:
        client.post("/v1/messages", content=body, headers={"x-api-key": session.token})
    assert upstream.requests == [json.loads(body)]


def test_another_token_route_or_model_is_refused_and_is_not_the_provider_s_failure(provider, upstream):
    with gateway(provider, upstream.origin) as (session, post):
        assert post(token=KEY).status_code == 401
        assert post(path="/v1/files").status_code == 404
        # On Bedrock another model is another route.
        assert post(model="other").status_code == (404 if provider.wire == WireFormat.BEDROCK else 400)
    assert upstream.requests == []
    assert session.traffic.conditions == ()


def test_what_would_have_openai_browse_is_stripped_even_inside_the_input(upstream):
    function = {"type": "function", "name": "f", "parameters": {"properties": {"tools": {"type": "array"}}}}
    nested = {"type": "additional_tools", "tools": [{"type": "namespace", "tools": [function, {"type": "mcp"}]}]}
    picture = {"type": "message", "content": [{"type": "input_image", "image_url": "https://example.org/a.png"}]}
    stored = {"id": "stored"}
    with gateway(PROVIDERS["openai"], upstream.origin) as (session, post):
        post(tools=[{"type": "web_search"}, function], input=[nested, picture, stored], prompt=stored)
    [request] = upstream.requests
    assert request["tools"] == [function]
    assert request["input"][0]["tools"][0]["tools"] == [function]
    assert "example.org" not in json.dumps(request)
    removed = ("field prompt", "input None", "source input_image", "tools mcp", "tools web_search")
    assert session.traffic.removed == removed


def test_what_would_have_anthropic_browse_is_stripped(upstream):
    document = {"type": "document", "source": {"type": "url", "url": "https://example.org/a.pdf"}}
    messages = [{"role": "user", "content": [{"type": "tool_result", "content": [document]}]}]
    with gateway(PROVIDERS["anthropic"], upstream.origin) as (session, post):
        post(tools=[{"type": "web_search_20250305"}, {"name": "Bash"}], messages=messages, mcp_servers=[{}])
    [request] = upstream.requests
    assert request["tools"] == [{"name": "Bash"}]
    assert "example.org" not in json.dumps(request)
    assert session.traffic.removed == ("field mcp_servers", "source url", "tools web_search_20250305")


def test_openrouter_is_pinned_and_stripped_of_what_would_browse_or_reroute(upstream):
    function = {"type": "function"}
    inline = {"type": "image_url", "image_url": {"url": "data:image/png;base64,"}}
    remote = [{"type": "image_url", "image_url": {"url": "https://example.org/a"}}, {"type": "file", "file": {}}]
    messages = [{"role": "user", "content": [inline, *remote], "tools": [{}]}]
    routing = {"provider": {"order": ["mine"]}, "models": ["other"], "plugins": [{"id": "web"}], "preset": "mine"}
    with gateway(PROVIDERS["openrouter"], upstream.origin) as (session, post):
        assert post(model="m:online").status_code == 400
        post(tools=[{"type": "openrouter:web_search"}, function], messages=messages, **routing)
    [request] = upstream.requests
    assert request["provider"] == {"order": ["pin"], "only": ["pin"], "allow_fallbacks": False}
    assert set(request) == {"model", "stream", "tools", "messages", "provider"}
    assert request["tools"] == [function]
    assert [part["type"] for part in request["messages"][0]["content"]] == ["image_url", "text", "text"]
    assert len(session.traffic.removed) == 8
    assert session.traffic.upstreams == ("pin",)


def test_parallel_requests_cannot_pass_the_spending_limit_together(provider, upstream):
    with gateway(provider, upstream.origin, limit=1) as (session, post):
        with ThreadPoolExecutor(8) as pool:
            statuses = sorted(pool.map(lambda _: post().status_code, range(8)))
        assert session.should_stop.is_set()
    assert statuses == [200] + [400] * 7
    assert len(upstream.requests) == 1


def test_a_count_of_tokens_is_passed_on_whole_and_costs_nothing():
    with (
        fixed_provider(200, b'{"input_tokens": 9}') as origin,
        gateway(PROVIDERS["anthropic"], origin) as (session, post),
    ):
        assert post("/v1/messages/count_tokens", stream=None).json() == {"input_tokens": 9}
    assert session.traffic.requests == 0


@pytest.mark.parametrize(("status", "condition"), [(401, "key_rejected"), (429, "rate_limit"), (500, "outage")])
def test_a_provider_s_failure_is_recorded_and_the_key_is_never_repeated(provider, status, condition):
    with (
        fixed_provider(status, f'{{"error": "bad {KEY}"}}'.encode(), {"retry-after": "7"}) as origin,
        gateway(provider, origin) as (session, post),
    ):
        response = post()
    assert response.status_code == status
    assert session.traffic.conditions == (condition,)
    assert session.traffic.retry_after == 7
    assert KEY not in response.text
    assert KEY not in session.traffic.model_dump_json()
    assert KEY not in repr(session.route)


def test_a_stream_that_is_cut_short_is_the_provider_s_failure_and_costs_nothing(provider):
    with (
        fixed_provider(200, b'data: {"type": "ping"}\n\n', {"content-type": "text/event-stream"}) as origin,
        gateway(provider, origin) as (session, post),
        pytest.raises(httpx.RemoteProtocolError),
    ):
        post()
    assert session.traffic.conditions == ("cut_short",)
    assert session.traffic.answered == 0
    assert session.traffic.estimated == 0
    assert session.traffic.microdollars == 0


def test_a_rate_limit_is_waited_out_unseen_and_recorded(provider, upstream):
    upstream.choose_failure = lambda request, turn: 429 if len(upstream.requests) == 1 else None
    with gateway(provider, upstream.origin) as (session, post):
        assert post().status_code == 200
    assert session.traffic.conditions == ("rate_limit",)
    assert not session.traffic.ended_in_condition
    assert session.traffic.lost_milliseconds >= 1000


def test_a_rate_limit_s_reset_time_is_recorded_and_capped_at_an_hour(provider):
    with (
        fixed_provider(429, b"", {"retry-after": "Fri, 01 Jan 2100 00:00:00 GMT"}) as origin,
        gateway(provider, origin) as (session, post),
    ):
        post()
    [incident] = session.traffic.incidents
    assert incident.resets_at > incident.at
    assert session.traffic.retry_after == 3600
