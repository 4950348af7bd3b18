"""Whose fault each failure is, and what it costs: the scripted provider's failures through the real gateway."""

import json
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import SimpleNamespace

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandboxes import agents
from sandboxes.gateway.session import GatewaySession
from sandboxes.protocol import CommandResult, StopReason
from sandboxes.providers import conditions
from sandboxes.providers.table import PROVIDERS
from sandboxes.scripted import chat, messages, responses
from sandboxes.scripted import provider as scripted
from sandboxes.scripted.failures import FAILURES, ErrorResponse
from tests.sandboxes.gateway.helpers import ANY_JSON, KEY, gateway
from tests.sandboxes.providers.expected_conditions import CONDITIONS

pytestmark = pytest.mark.integration
ONE_PER_FORMAT = [PROVIDERS[name] for name in ("openai", "anthropic", "openrouter", "bedrock", "google")]
GAVE_UP = CommandResult(1, b"", b"", 1)


def providers_of(name):
    prefix = name.partition("_")[0]
    return ONE_PER_FORMAT if prefix == "any" else [PROVIDERS[prefix]]


@contextmanager
def conversation(provider):
    """Yields `send` for a gateway that has had one answer. It sends a request that meets these failures in turn."""
    with scripted.serve_provider([], KEY) as upstream, gateway(provider, upstream.origin) as (session, post):
        post()
        wait_until_counted(session, 1)

        def send(*failures, stream=True):
            before = session.traffic
            pending = list(failures)
            response = None
            upstream.choose_failure = lambda request, turn: pending.pop(0) if pending else None
            session.should_stop.clear()
            with suppress(httpx.RemoteProtocolError):
                response = post(stream=stream)
            after = wait_until_counted(session, before.requests + 1)
            return SimpleNamespace(
                response=response,
                traffic=after,
                cost=after.microdollars - before.microdollars,
                answered=after.answered - before.answered,
                is_graded=not agents.provider_failure(after, GAVE_UP, 1800),
                stops_agent=session.should_stop.is_set(),
            )

        yield send


def wait_until_counted(session, requests):
    """Returns the traffic once it has this many requests. A client may get a reply just before it is counted."""
    with session._lock:
        assert session._lock.wait_for(lambda: session.traffic.requests == requests, 10)
    return session.traffic


@pytest.fixture(autouse=True)
def no_retries(settings):
    settings.PATIENCE_SECONDS = 0


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_is_graded_only_if_it_is_the_agent_s_and_has_no_invented_cost(name):
    condition = CONDITIONS[name]
    for provider in providers_of(name):
        with conversation(provider) as send:
            for stream in (True, False):
                failed = send(name, stream=stream)
                assert failed.traffic.last_condition == condition
                assert failed.is_graded == (condition in conditions.CAUSED_BY_AGENT)
                assert failed.traffic.key_is_bad == (condition in conditions.PERMANENT)
                assert failed.answered == 0
                assert failed.traffic.estimated == 0
                # Anthropic had reported the prompt's tokens before its filter stopped the reply.
                assert (failed.cost > 0) == (name == "anthropic_against_policy_in_stream" and stream)


@pytest.mark.parametrize("name", [name for name, condition in CONDITIONS.items() if condition in conditions.PERMANENT])
def test_a_permanent_failure_stops_the_agent_at_once_and_is_not_sent_again(name, settings):
    settings.PATIENCE_SECONDS = 120
    with conversation(*providers_of(name)) as send:
        failed = send(name)
    assert failed.stops_agent
    assert failed.response.status_code >= 400
    assert len(failed.traffic.incidents) == 1


@pytest.fixture
def waits(monkeypatch, settings):
    """Lets the gateway retry without waiting, and returns the list of the seconds that it would have waited."""
    settings.PATIENCE_SECONDS = 120
    seconds = []
    original_init = GatewaySession.__init__

    def init_without_waiting(session, *args):
        original_init(session, *args)
        session.closed.wait = seconds.append

    monkeypatch.setattr(GatewaySession, "__init__", init_without_waiting)
    return seconds


TRANSIENT_BEFORE_OUTPUT = [
    name
    for name, condition in CONDITIONS.items()
    if condition in ("rate_limit", "outage", "bad_reply") and name != "openrouter_upstream_lost_in_stream"
]


@pytest.mark.parametrize("name", TRANSIENT_BEFORE_OUTPUT)
def test_a_transient_failure_is_waited_out_unseen_however_often_it_comes(name, waits):
    with conversation(providers_of(name)[0]) as send:
        plain = send()
        delayed = send(*[name] * 4)
    assert delayed.answered == 1
    assert delayed.is_graded
    assert not delayed.stops_agent
    assert delayed.cost == plain.cost
    assert len(delayed.response.content) == len(plain.response.content)
    assert len(waits) == 4


@pytest.mark.parametrize("name", ["openai_rate_limit_in_stream", "openai_rate_limit", "openrouter_in_flight_budget"])
def test_the_wait_is_the_one_that_the_provider_asks_for(name, waits):
    with conversation(*providers_of(name)) as send:
        [incident] = send(name).traffic.incidents
    assert waits == [2]
    assert incident.resets_at > incident.at


def test_openai_s_failed_response_is_read_by_its_code_alone():
    failure = FAILURES["openai_out_of_credit_in_stream"]
    with conversation(PROVIDERS["openai"]) as send:
        failed = send(replace(failure, events=failure.events[1:]))
    assert failed.traffic.last_condition == "no_credit"
    assert "You have no credits remaining" in failed.traffic.last_error


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("anthropic_no_workspace", "ANTHROPIC_WORKSPACE_ID"),
        ("openrouter_data_policy", "Pin the model to another upstream"),
        ("copilot_responses_only", "`api: responses`"),
    ],
)
def test_a_failure_that_has_a_fix_in_fullbench_names_it(name, advice):
    with conversation(*providers_of(name)) as send:
        assert advice in send(name).traffic.last_error


def as_stream(events):
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return ErrorResponse(200, body.encode(), {"content-type": "text/event-stream"})


def ordinary_reply(provider):
    wire = {"responses": responses, "openrouter": chat}.get(provider.wire, messages)
    return wire.build_reply({"model": "m"}, None, "Done.", 100)


@pytest.mark.parametrize("provider", ONE_PER_FORMAT[:3], ids=lambda provider: provider.name)
def test_a_reply_that_is_truncated_anywhere_is_never_graded(provider):
    body, events = ordinary_reply(provider)
    # The chunk of a chat completion that gives its usage comes after the model's turn is whole.
    stream = as_stream(events[:2] if provider.wire == "openrouter" else events)
    with conversation(provider) as send:
        for failure in (stream, ErrorResponse(200, json.dumps(body).encode())):
            for length in range(0, len(failure.body) - 2, len(failure.body) // 20):
                failed = send(replace(failure, body=failure.body[:length]), stream=failure is stream)
                assert not failed.is_graded, length


def test_a_broken_reply_is_counted_by_its_length_only_once_the_model_has_begun_to_write():
    _, events = ordinary_reply(PROVIDERS["openai"])
    with conversation(PROVIDERS["openai"]) as send:
        assert send(as_stream(events[:1])).cost == 0
        assert send(as_stream(events[:2])).traffic.estimated == 1


@pytest.mark.parametrize(
    ("provider", "events", "is_graded"),
    [
        ("openai", [{"type": "response.failed", "response": {"error": None}}], False),
        ("openai", [{"type": "response.completed", "response": {"status": "completed", "output": []}}], False),
        ("openai", [{"type": "response.incomplete", "response": {"incomplete_details": {"reason": "new"}}}], False),
        (
            "openai",
            [{"type": "response.incomplete", "response": {"incomplete_details": {"reason": "content_filter"}}}],
            True,
        ),
        ("anthropic", [{"type": "message_stop"}], False),
        ("anthropic", [{"type": "message_delta", "delta": {"stop_reason": "refusal"}}, {"type": "message_stop"}], True),
        ("openrouter", [{"choices": [{"delta": {"content": "I"}, "finish_reason": "error"}]}], False),
        ("openrouter", [{"choices": [{"delta": {"content": "I"}, "finish_reason": "network_error"}]}], False),
        ("openrouter", [{"choices": [{"delta": {"content": ""}, "finish_reason": "stop"}]}], False),
        ("openrouter", [{"choices": [{"delta": {"content": "I"}, "finish_reason": "length"}]}], True),
        (
            "openrouter",
            [{"choices": [{"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}]}],
            True,
        ),
    ],
)
def test_a_reply_is_graded_only_if_it_ends_for_a_reason_of_the_model_s(provider, events, is_graded):
    with conversation(PROVIDERS[provider]) as send:
        assert send(as_stream(events)).is_graded == is_graded


@pytest.mark.parametrize("provider", ONE_PER_FORMAT[:3], ids=lambda provider: provider.name)
def test_a_reply_that_a_client_cannot_read_is_not_graded(provider):
    body, events = ordinary_reply(provider)
    stream = as_stream(events)
    with conversation(provider) as send:
        assert send(stream).is_graded
        assert not send(ErrorResponse(200, json.dumps(body).encode())).is_graded
        assert not send(replace(stream, body=b'data: {"type": \n\n' + stream.body)).is_graded


FIELDS = st.sampled_from(
    [
        *("error", "code", "type", "message", "metadata", "details", "raw", "param"),
        *("response", "object", "status", "choices", "delta", "usage", "item"),
    ]
)
# None of these is a word by which the gateway knows an answer, or an error of the agent's.
WORDS = st.sampled_from(["error", "response", "response.failed", "invalid_request_error", "message_start", "new", ""])
SHAPES = st.recursive(
    st.none() | st.booleans() | st.sampled_from([0, 400, 404, 422, 10**30]) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=4),
    max_leaves=8,
)
BODIES = st.one_of(
    st.binary(max_size=60),
    (SHAPES | ANY_JSON).map(lambda shape: json.dumps(shape).encode()),
    SHAPES.map(lambda shape: json.dumps({"error": shape}).encode()),
    st.lists(SHAPES, max_size=3).map(lambda events: as_stream(events).body),
)
CONTENT_TYPES = ["application/json", "text/event-stream", "text/html", "application/vnd.amazon.eventstream", "é", ""]
HEADERS = st.fixed_dictionaries(
    {"content-type": st.sampled_from(CONTENT_TYPES)},
    optional={
        "content-encoding": st.just("gzip"),
        "location": st.sampled_from(["/elsewhere", "//", "http://["]),
        "retry-after": st.sampled_from(["nan", "inf", "-1", "soon"]),
    },
)
# With 413 a provider says that the request is too large, which is the agent's doing.
STATUSES = st.just(200) | st.just(400) | st.integers(200, 999).filter(lambda status: status != 413)


@pytest.mark.parametrize("provider", ONE_PER_FORMAT, ids=lambda provider: provider.name)
def test_an_unexpected_reply_is_never_graded_and_costs_nothing(provider, monkeypatch):
    monkeypatch.setattr(GatewaySession, "admit", lambda session, user_agent: True)
    with conversation(provider) as send:

        @given(st.builds(ErrorResponse, STATUSES, BODIES, HEADERS), st.booleans())
        def check(failure, stream):
            failed = send(failure, stream=stream)
            assert not failed.is_graded
            assert failed.answered == 0
            assert failed.traffic.last_error
            assert failed.cost == 0

        check()


@pytest.mark.parametrize(
    "client_result",
    [
        CommandResult(0, b"", b"", 1),
        CommandResult(137, b"", b"", 1800, StopReason.TIME),
        CommandResult(139, b"", b"", 1),
        CommandResult(143, b"", b"", 1),
    ],
    ids=["it went on to finish", "it ran out of time", "it was made to crash", "it was killed"],
)
def test_an_unknown_error_excuses_only_a_client_that_gave_up_on_it(client_result, waits):
    with conversation(PROVIDERS["anthropic"]) as send:
        failures = [send(*["any_unknown_error"] * 3) for _ in range(4)]
    assert not any(failure.stops_agent for failure in failures)
    assert failures[-1].traffic.lost_milliseconds == 0
    assert agents.provider_failure(failures[-1].traffic, client_result, 1800) == ""
