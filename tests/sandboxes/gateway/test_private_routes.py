"""The gateway's routes that only a private benchmark has."""

import json
from contextlib import contextmanager, suppress

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandboxes.gateway import server, streams
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.providers import compatible, conditions
from sandboxes.providers.pricing import Prices
from sandboxes.providers.protocol import Reply
from sandboxes.providers.table import PROVIDERS
from sandboxes.scripted import aws_frames
from sandboxes.scripted import provider as scripted

ARN = "arn:aws:bedrock:eu-west-1:1:application-inference-profile/abc"


@contextmanager
def through(provider, model, **route):
    with scripted.serve_provider([], route.get("key", scripted.KEY)) as upstream:
        session = GatewaySession(
            Route(provider, upstream.origin, model=model, prices=Prices(), **{"key": scripted.KEY} | route)
        )
        with server.serve_gateway(session) as socket:
            headers, transport = {"authorization": f"Bearer {session.token}"}, httpx.HTTPTransport(uds=str(socket))
            with httpx.Client(transport=transport, base_url="http://gateway", headers=headers) as client:
                yield client, upstream, session


def test_bedrock_is_held_to_the_model_in_its_path_and_to_the_client_s_own_tools():
    body = {"anthropic_version": "bedrock-2023-05-31", "messages": [], "tools": [{"type": "web_search_20260209"}]}
    with through(PROVIDERS["bedrock"], ARN) as (client, upstream, session):
        models = [ARN.replace("/", "%2F").replace(":", "%3A"), "anthropic.other", "MODEL"]
        assert [
            client.post(f"/model/{model}/invoke-with-response-stream", json=body).status_code for model in models
        ] == [200, 404, 404]
    assert [(each["model"], each["tools"]) for each in upstream.requests] == [(ARN, [])]
    assert (session.traffic.answered, session.traffic.estimated, session.traffic.usage.output > 1) == (1, 0, True)


@pytest.mark.parametrize(
    ("name", "condition"),
    [
        ("throttlingException", "rate_limit"),
        ("modelStreamErrorException", "outage"),
        ("validationException", "unknown_error"),
    ],
)
def test_an_exception_inside_bedrock_s_stream_is_read_as_what_it_is(name, condition):
    frame, reply = (
        aws_frames.frame({":message-type": "exception", ":exception-type": name}, {"message": "No."}),
        Reply(),
    )
    PROVIDERS["bedrock"].read(json.loads(*streams.parse_events(aws_frames.CONTENT_TYPE, [frame])), reply)
    assert (reply.condition, reply.complete) == (condition, True)
    assert conditions.of({"message": "Bearer Token has expired"}, 403) == "key_rejected"


@given(
    st.lists(st.dictionaries(st.text(max_size=5), st.text(max_size=9), max_size=2), min_size=1, max_size=4),
    st.integers(1, 99),
    st.data(),
)
def test_frames_are_read_back_in_any_pieces_and_a_damaged_one_never_is(sent, size, data):
    def read(content):
        found = []
        with suppress(httpx.RemoteProtocolError):
            found += map(
                json.loads,
                streams.parse_events(
                    aws_frames.CONTENT_TYPE, (content[at : at + size] for at in range(0, len(content), size))
                ),
            )
        return found

    whole = bytearray(b"".join(map(aws_frames.chunk, sent)))
    assert read(bytes(whole)) == sent
    whole[data.draw(st.integers(0, len(whole) - 1))] ^= 1
    assert read(bytes(whole)) in [sent[:number] for number in range(len(sent))]


def test_a_short_key_is_left_in_replies_and_usage_is_always_asked_for():
    with through(compatible.compatible("chat", "http://127.0.0.1"), "m", key="Done") as (client, upstream, _):
        assert "Done." in client.post("/v1/chat/completions", json={"model": "m", "stream": True}).text
    assert (upstream.requests[0]["stream_options"], "provider" in upstream.requests[0]) == (
        {"include_usage": True},
        False,
    )


def test_a_user_s_endpoint_is_checked_again_at_each_connection(settings):
    settings.PATIENCE_SECONDS = 0
    with through(compatible.compatible("chat", "http://127.0.0.1"), "m", only_public=True) as (client, upstream, _):
        assert (client.post("/v1/chat/completions", json={"model": "m"}).status_code, upstream.requests) == (502, [])
