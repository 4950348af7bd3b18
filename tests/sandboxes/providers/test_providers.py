"""How each provider filters a request, and what it reads from a reply's events."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandboxes.providers.pricing import Prices, Rates, Usage
from sandboxes.providers.protocol import Reply
from sandboxes.providers.table import PROVIDERS
from tests.sandboxes.gateway.helpers import PRICES

WORDS = st.sampled_from(
    [
        *("type", "tools", "tool", "source", "definition", "content", "messages", "input", "image_url", "tool_choice"),
        *("id", "function", "tool_addition", "usage", "choices", "error", "message", "response", "delta"),
        "message_start",
    ]
)
JSON = st.recursive(st.none() | st.integers() | WORDS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner))


def read_reply(provider, *events):
    reply = Reply()
    for event in events:
        PROVIDERS[provider].read_event(event, reply)
    return reply


@pytest.mark.integration
@given(st.sampled_from(list(PROVIDERS.values())), st.dictionaries(WORDS, JSON))
def test_any_request_can_be_filtered_and_once_is_enough(provider, request_body):
    provider.filter_request(request_body, "pin")
    filtered_once = json.loads(json.dumps(request_body))
    provider.filter_request(request_body, "pin")
    assert request_body == filtered_once


@pytest.mark.parametrize(
    ("provider", "event", "tool"),
    [
        ("openai", {"type": "response.output_item.done", "item": {"type": "web_search_call"}}, "web_search_call"),
        ("openai", {"annotation": {"type": "url_citation"}}, "url_citation"),
        ("anthropic", {"type": "content_block_start", "content_block": {"type": "server_tool_use", "name": "s"}}, "s"),
        (
            "anthropic",
            {"type": "message_delta", "usage": {"server_tool_use": {"web_search_requests": 1}}},
            "server tools",
        ),
        ("openrouter", {"choices": [{"delta": {"annotations": [{"url_citation": {"url": "x"}}]}}]}, "url_citation"),
        ("openrouter", {"usage": {"is_byok": True}}, "the account's own upstream key"),
    ],
)
def test_a_provider_side_tool_in_a_reply_is_noticed(provider, event, tool):
    assert read_reply(provider, event).server_tools == {tool}


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        (
            "openai",
            {"object": "response", "usage": {"input_tokens": 1000, "input_tokens_details": {"cached_tokens": 800}}},
        ),
        ("openrouter", {"usage": {"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 800}}}),
        ("anthropic", {"type": "message", "usage": {"input_tokens": 200, "cache_read_input_tokens": 800}}),
    ],
)
def test_cached_tokens_cost_the_same_however_a_provider_counts_them(provider, body):
    usage = read_reply(provider, body).usage
    assert PRICES.microdollars(usage) == 2800
    assert Prices(input="10").microdollars(usage) is None


def test_anthropic_s_hour_long_cache_is_counted_apart_and_its_counts_are_running_totals():
    usage = {"input_tokens": 10, "cache_creation_input_tokens": 90, "cache_creation": {"ephemeral_1h_input_tokens": 60}}
    start = {"type": "message_start", "message": {"usage": usage}}
    delta = {"type": "message_delta", "usage": {"cache_creation_input_tokens": 90}}
    assert read_reply("anthropic", start, delta).usage == Usage(input=10, cache_write=30, cache_write_hour=60)


def test_long_prompts_and_hour_long_caches_have_their_own_prices():
    prices = Prices(input="1", cache_write="2", cache_write_hour="3", long_after=100, long=Rates(input="10"))
    usage = Usage(input=10, cache_write=30, cache_write_hour=60)
    long_usage = usage + Usage(input=1)
    assert prices.microdollars(usage) == 250
    assert prices.microdollars(long_usage) is None
    assert prices.max_microdollars(long_usage) == 1910


def test_openrouter_s_own_figure_for_the_cost_is_taken():
    assert read_reply("openrouter", {"usage": {"prompt_tokens": 9, "cost": 0.00123}}).microdollars == 1230
