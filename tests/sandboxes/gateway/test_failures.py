"""Whose fault each failure is, and what it costs: the scripted provider's failures through the real gateway."""

import json
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import SimpleNamespace

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fullbench.errors import Fault, Refusal
from sandboxes import agents
from sandboxes.gateway import server
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.protocol import CommandResult
from sandboxes.providers import compatible, completions, conditions
from sandboxes.providers.table import PROVIDERS, get_provider
from sandboxes.scripted import chat, messages, responses
from sandboxes.scripted import provider as scripted
from sandboxes.scripted.failures import FAILURES, Failure
from tests.sandboxes.gateway.test_gateway import ANY_JSON, KEY, PRICES, answering, gateway

# Every failure's name, by the condition that it must be read as.
EXPECTED = {
    "context_limit": "openai_too_long_in_stream anthropic_too_long openrouter_too_long bedrock_too_long",
    "malformed": "openai_malformed anthropic_malformed openrouter_no_images",
    "against_policy": """
        openai_against_policy_in_stream azure_against_policy anthropic_against_policy_in_stream
        openrouter_against_policy""",
    "key_rejected": "openai_bad_key anthropic_bad_key bedrock_bad_key",
    "no_credit": """
        openai_out_of_credit openai_out_of_credit_in_stream openai_organization_spend_limit_in_stream
        openai_organization_usage_limit_in_stream openai_project_spend_limit_in_stream
        openai_api_key_spend_limit_in_stream anthropic_out_of_credit anthropic_monthly_cap openrouter_out_of_credit
        openrouter_budget_spent copilot_out_of_quota""",
    "not_allowed": """
        azure_no_deployment anthropic_on_hold anthropic_no_workspace openrouter_no_allowed_providers
        openrouter_data_policy copilot_responses_only""",
    "rate_limit": """
        openai_rate_limit openai_rate_limit_in_stream anthropic_rate_limit openrouter_in_flight_budget
        openrouter_rate_limit_in_stream bedrock_quota bedrock_throttled_in_stream""",
    "outage": """
        openai_overloaded_in_stream anthropic_overloaded anthropic_overloaded_in_stream
        openrouter_upstream_out_of_credit openrouter_upstream_lost_in_stream bedrock_model_error
        bedrock_model_error_in_stream any_bad_gateway""",
    "bad_reply": "any_empty_reply any_empty_stream any_html_page any_truncated_json any_other_json any_no_content any_redirect",
    "unknown_error": """
        openai_unverified_organization bedrock_account_barred any_error_as_a_reply any_not_found any_unknown_status
        any_unknown_error""",
}
CONDITIONS = {name: condition for condition, names in EXPECTED.items() for name in names.split()}
FORMATS = [PROVIDERS[name] for name in ("openai", "anthropic", "openrouter", "bedrock")]
GAVE_UP = CommandResult(1, b"", b"", 1)


def providers_of(name):
    prefix = name.partition("_")[0]
    return FORMATS if prefix == "any" else [PROVIDERS[prefix]]


@contextmanager
def conversation(provider):
    """A gateway that has had one answer. Its `send` returns how one more request went, which meets these mishaps."""
    with scripted.serve_provider([], KEY) as upstream, gateway(provider, upstream.origin) as (session, post):
        post()
        wait_for_the_account(session, 1)

        def send(*mishaps, stream=True):
            before, waiting, response = session.traffic, list(mishaps), None
            upstream.choose_failure = lambda request, turn: waiting.pop(0) if waiting else None
            session.over.clear()
            with suppress(httpx.RemoteProtocolError):
                response = post(stream=stream)
            after = wait_for_the_account(session, before.requests + 1)
            return SimpleNamespace(
                response=response,
                traffic=after,
                cost=after.microdollars - before.microdollars,
                answered=after.answered - before.answered,
                is_graded=not agents.provider_failure(after, GAVE_UP, 1800),
                is_over=session.over.is_set(),
            )

        yield send


def wait_for_the_account(session, requests):
    """A client may hear the end of a reply a moment before the gateway has written it down."""
    with session._lock:
        assert session._lock.wait_for(lambda: session.traffic.requests == requests, 10)
    return session.traffic


@pytest.fixture(autouse=True)
def no_patience(settings):
    settings.PATIENCE_SECONDS = 0


def test_every_failure_has_its_expected_condition():
    assert sorted(CONDITIONS) == sorted(FAILURES)


@pytest.mark.parametrize("name", FAILURES)
def test_a_failure_is_graded_only_if_it_is_the_agent_s_and_has_no_invented_cost(name):
    condition = CONDITIONS[name]
    for provider in providers_of(name):
        with conversation(provider) as send:
            for stream in (True, False):
                failed = send(name, stream=stream)
                assert failed.traffic.last_condition == condition
                assert failed.is_graded == (condition in conditions.AGENTS)
                assert failed.traffic.key_is_bad == (condition in conditions.LASTING)
                assert failed.answered == 0
                assert failed.traffic.estimated == 0
                # Anthropic had reported the prompt's tokens before its filter stopped the reply.
                assert (failed.cost > 0) == (name == "anthropic_against_policy_in_stream" and stream)


@pytest.mark.parametrize("name", [name for name, condition in CONDITIONS.items() if condition in conditions.LASTING])
def test_a_lasting_failure_stops_the_agent_at_once_and_is_not_sent_again(name, settings):
    settings.PATIENCE_SECONDS = 120
    with conversation(*providers_of(name)) as send:
        failed = send(name)
    assert failed.is_over
    assert failed.response.status_code >= 400
    assert len(failed.traffic.incidents) == 1


@pytest.fixture
def waits(monkeypatch, settings):
    """The seconds that the gateway would have waited before each sending."""
    settings.PATIENCE_SECONDS, asked, start = 120, [], GatewaySession.__init__

    def start_without_waiting(session, *args):
        start(session, *args)
        session.closed.wait = asked.append

    monkeypatch.setattr(GatewaySession, "__init__", start_without_waiting)
    return asked


PASSING_BEFORE_OUTPUT = [
    name
    for name, condition in CONDITIONS.items()
    if condition in ("rate_limit", "outage", "bad_reply") and name != "openrouter_upstream_lost_in_stream"
]


@pytest.mark.parametrize("name", PASSING_BEFORE_OUTPUT)
def test_a_passing_failure_is_waited_out_unseen_however_often_it_comes(name, waits):
    with conversation(providers_of(name)[0]) as send:
        plain, delayed = send(), send(*[name] * 4)
    assert delayed.answered == 1
    assert delayed.is_graded
    assert not delayed.is_over
    assert delayed.cost == plain.cost
    assert len(delayed.response.content) == len(plain.response.content)
    assert len(waits) == 4


@pytest.mark.parametrize("name", ["openai_rate_limit_in_stream", "openai_rate_limit", "openrouter_in_flight_budget"])
def test_the_wait_is_the_one_that_the_provider_asks_for(name, waits):
    with conversation(*providers_of(name)) as send:
        [incident] = send(name).traffic.incidents
    assert waits == [2]
    assert incident.resets_at > incident.at


@pytest.mark.parametrize(
    ("message", "seconds"),
    [
        ("Please try again in 28ms.", 1),
        ("Please try again in 11.054s. Visit", 12),
        ("Please try again in 6m0s.", 360),
        ("Please try again in 1h2m3s", 3723),
        ("Please retry after 35 seconds.", 35),
        ("Please try again in a moment.", 0),
    ],
)
def test_a_wait_is_read_from_a_message(message, seconds):
    assert conditions.wait_in(message) == seconds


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
def test_a_failure_that_has_a_remedy_here_names_it(name, advice):
    with conversation(*providers_of(name)) as send:
        assert advice in send(name).traffic.last_error


def as_stream(events):
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return Failure(200, body.encode(), {"content-type": "text/event-stream"})


def ordinary(provider):
    wire = {"responses": responses, "openrouter": chat}.get(provider.wire, messages)
    return wire.reply({"model": "m"}, None, "Done.", 100)


@pytest.mark.parametrize("provider", FORMATS[:3], ids=lambda each: each.name)
def test_a_reply_that_is_truncated_anywhere_is_never_graded(provider):
    whole, events = ordinary(provider)
    # The chunk of a chat completion that gives its usage comes after the model's turn is whole.
    stream = as_stream(events[:2] if provider.wire == "openrouter" else events)
    with conversation(provider) as send:
        for failure in (stream, Failure(200, json.dumps(whole).encode())):
            for length in range(0, len(failure.body) - 2, len(failure.body) // 20):
                failed = send(replace(failure, body=failure.body[:length]), stream=failure is stream)
                assert not failed.is_graded, length


def test_a_broken_reply_is_counted_by_its_length_only_once_the_model_has_begun_to_write():
    _, events = ordinary(PROVIDERS["openai"])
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


@pytest.mark.parametrize("provider", FORMATS[:3], ids=lambda each: each.name)
def test_a_reply_that_a_client_cannot_read_is_not_graded(provider):
    whole, events = ordinary(provider)
    stream = as_stream(events)
    with conversation(provider) as send:
        assert send(stream).is_graded
        assert not send(Failure(200, json.dumps(whole).encode())).is_graded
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
KINDS = ["application/json", "text/event-stream", "text/html", "application/vnd.amazon.eventstream", "é", ""]
HEADERS = st.fixed_dictionaries(
    {"content-type": st.sampled_from(KINDS)},
    optional={
        "content-encoding": st.just("gzip"),
        "location": st.sampled_from(["/elsewhere", "//", "http://["]),
        "retry-after": st.sampled_from(["nan", "inf", "-1", "soon"]),
    },
)
# With 413 a provider says that the request is too large, which is the agent's doing.
STATUSES = st.just(200) | st.just(400) | st.integers(200, 999).filter(lambda status: status != 413)


@pytest.mark.parametrize("provider", FORMATS, ids=lambda each: each.name)
def test_a_reply_that_nobody_foresaw_is_never_graded_and_costs_nothing(provider, monkeypatch):
    monkeypatch.setattr(GatewaySession, "admit", lambda session, user_agent: True)
    with conversation(provider) as send:

        @given(st.builds(Failure, STATUSES, BODIES, HEADERS), st.booleans())
        def check(failure, stream):
            failed = send(failure, stream=stream)
            assert not failed.is_graded
            assert failed.answered == 0
            assert failed.traffic.last_error
            assert failed.cost == 0

        check()


@pytest.mark.parametrize(
    "ending",
    [
        CommandResult(0, b"", b"", 1),
        CommandResult(137, b"", b"", 1800, "time"),
        CommandResult(139, b"", b"", 1),
        CommandResult(143, b"", b"", 1),
    ],
    ids=["it went on to finish", "it ran out of time", "it was made to crash", "it was killed"],
)
def test_an_unknown_error_excuses_only_a_client_that_gave_up_on_it(ending, waits):
    with conversation(PROVIDERS["anthropic"]) as send:
        failures = [send(*["any_unknown_error"] * 3) for _ in range(4)]
    assert not any(each.is_over for each in failures)
    assert failures[-1].traffic.lost_milliseconds == 0
    assert agents.provider_failure(failures[-1].traffic, ending, 1800) == ""


def test_a_count_of_tokens_is_passed_on_whole_and_costs_nothing():
    with (
        answering(200, b'{"input_tokens": 9}') as port,
        gateway(PROVIDERS["anthropic"], f"http://127.0.0.1:{port}") as (session, post),
    ):
        assert post("/v1/messages/count_tokens", stream=None).json() == {"input_tokens": 9}
    assert session.traffic.requests == 0


@pytest.mark.parametrize(
    ("model", "api"),
    [
        *((model, "responses") for model in ("gpt-5.5", "gpt-6.2-sol", "gpt-6-astra", "gpt-5.3-codex", "gpt-5.4-mini")),
        *((model, "chat") for model in ("gpt-5.4", "gpt-5-mini", "gpt-4.1", "gpt-35-turbo", "claude-sonnet-5.5")),
    ],
)
def test_copilot_is_asked_by_an_api_that_serves_the_model(model, api):
    assert compatible.copilot_api(model) == api
    provider = get_provider("copilot", wire=api)
    with scripted.serve_provider([], KEY) as upstream:
        session = GatewaySession(Route(provider, upstream.origin, KEY, model, PRICES))
        with (
            server.serve_gateway(session) as socket,
            httpx.Client(transport=httpx.HTTPTransport(uds=str(socket))) as client,
        ):
            headers = provider.auth_headers(session.token)
            client.post(f"http://gateway{provider.routes[0]}", json={"model": model}, headers=headers)
    assert session.traffic.answered == 1


@pytest.mark.parametrize("provider", completions.APIS)
def test_a_draft_is_refused_only_for_a_failure_that_is_known_to_last_and_no_failure_has_a_cost(provider, settings):
    with scripted.serve_provider([], KEY) as upstream:
        settings.PROVIDER_URLS = settings.PROVIDER_URLS | {provider: upstream.origin}
        for name in (name for name in FAILURES if name.startswith((provider, "any"))):
            upstream.choose_failure = lambda request, turn, name=name: name
            billed = []
            with pytest.raises(Fault if CONDITIONS[name] in conditions.PASSING else Refusal):
                completions.complete(provider, "m", KEY, "Rules", "Data", on_billed=billed.append)
            assert [reply.usage.total for reply in billed] == [0]


def test_a_draft_waits_as_long_as_the_provider_asks(settings):
    with scripted.serve_provider([], KEY) as upstream:
        settings.PROVIDER_URLS = settings.PROVIDER_URLS | {"openai": upstream.origin}
        upstream.choose_failure = lambda request, turn: "openai_rate_limit"
        with pytest.raises(Fault, match="Rate limit reached") as raised:
            completions.complete("openai", "m", KEY, "Rules", "Data")
    assert raised.value.retry_after == 2
