"""Reading a model's trace of the tests, and its choice as a person types it."""

import json
import random

import pytest

from benchmarks.tasks.specs import drafters, tracing
from fullbench.errors import Refusal


def test_an_answer_may_be_in_a_code_fence():
    assert tracing.parse_answer('```json\n{"2": null, "1": 3}\n```', 2, 3) == [3, None]


@pytest.mark.parametrize(
    "answer", ["", "[1]", '{"1": true}', '{"1": "1"}', '{"1": 0}', '{"1": 1.0}', "{}", "[" * 10**5]
)
def test_any_other_answer_is_unusable(answer):
    with pytest.raises(tracing.TraceUnusable):
        tracing.parse_answer(answer, 1, 3)


@pytest.mark.parametrize("seed", range(30))
def test_a_trace_names_every_test_and_only_sentences_of_the_spec(seed):
    chance = random.Random(seed)
    statement = "".join(chance.choice(["Do it", ". ", "\n", "`a.b`", "? ", " é", "- "]) for _ in range(40)) + " End"
    tests = [f"test_{number % 7}[{number}]" for number in range(chance.choice([1, 9, 300]))]

    def ask(instructions, data):
        return json.dumps({number: chance.choice([None, *data["sentences"]]) for number in data["tests"]})

    trace = tracing.trace_tests(ask, statement, tests)
    assert sorted(trace) == sorted(tests)
    assert all(sentence in statement for sentence in trace.values())


@pytest.mark.parametrize(
    ("typed", "endpoint", "expected"),
    [
        (" OpenAI : gpt-5.5 ", "", ("openai", "gpt-5.5", "")),
        ("qwen3:8b", "http://localhost:11434/v1/", ("compatible", "qwen3:8b", "http://localhost:11434/v1")),
        ("azure:mine", "acme.openai.azure.com", ("azure", "mine", "https://acme.openai.azure.com")),
    ],
)
def test_a_model_is_named_by_its_provider_or_its_endpoint(typed, endpoint, expected):
    choice = drafters.parse_model_choice(typed, endpoint)
    assert (choice.provider, choice.model, choice.endpoint) == expected


@pytest.mark.parametrize(
    ("typed", "endpoint"), [("gpt-5.5", ""), ("openai:", ""), ("", "localhost"), ("azure:x", ""), ("openai:x", "a.org")]
)
def test_an_incomplete_choice_is_refused(typed, endpoint):
    with pytest.raises(Refusal):
        drafters.parse_model_choice(typed, endpoint)
