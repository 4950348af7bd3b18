"""Parsing an evaluation's YAML as people write it, and the errors that name their mistakes."""

import json
import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.creation.private_benchmarks import BenchmarkFile
from benchmarks.evaluations.config import evaluation_file
from fullbench.errors import Refusal
from fullbench.util.yaml_files import Document
from tests.benchmarks.evaluations.helpers import FOUR_SETUPS, ONE, refusal_of


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: f"\ufeff{text}",
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("[gpt-6.2-sol]", "gpt-6.2-sol"),
        lambda text: text.replace('["3.10"]', "3.10"),
        lambda text: (
            text.replace('["3.10"]', "v3.10").replace("codex", "Codex ").replace("effort: [low", "effort: [LOW")
        ),
        lambda text: f"---\n# A note\nhosts:\n{text.rstrip()}\n---\n",
        lambda text: text.replace("  ", "\xa0\xa0"),
        lambda text: text.replace("  - tool", "    tool").replace("      - |", "        |").replace("   Be", "     Be"),
        lambda text: text.replace("- tool: codex", "- <<: {tool: codex, effort: none}"),
        lambda text: json.dumps(yaml.safe_load(text)),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_setups(expand, rewrite):
    assert expand(rewrite(FOUR_SETUPS)) == expand(FOUR_SETUPS)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"{ONE}    efort: high", "line 4: `efort`: There is no such key. Did you mean `effort`?"),
        (f"atempts: 1\n{ONE}", "line 1: `atempts`: There is no such key. Did you mean `attempts`?"),
        (
            "blocks:\n  steps:\n    - tool: codex\n      models: x",
            "line 4: `models`: There is no such key. Did you mean `model`?",
        ),
        ("blocks:\n  - tool: kodex", "line 2: `tool`: 'kodex' is not known. Did you mean `codex`?"),
        ("blocks:\n  - tool: [codex, copilot]", "line 2: `tool`: This must be one piece of text."),
        ("blocks:\n  - tool: codex", "line 2: `model`: This key is missing."),
        ("", "line 1: `blocks`: This key is missing."),
        (f"attempts: many\n{ONE}", "line 1: `attempts`: This must be a whole number."),
        (f"{ONE}    model: other", "line 4: `model` is given twice."),
        (f"{ONE}\tx: y", "line 4: This is not YAML"),
        (f"{ONE}    version:\n      - 1.0.0\n      - latest", "line 6: `version`: 'latest' is not an exact version"),
        (f"{ONE}    options:\n      web_search: live", "line 5: `web_search`: Fullbench sets this itself."),
        (f"{ONE}    provider: anthropic", "line 4: `provider`: Codex cannot speak to that."),
        (f"{ONE}    provider: azure", "line 2: `endpoint`: The provider azure needs this key."),
        (
            f"{ONE}    provider: azure\n    endpoint: https://a.openai.azure.com.example.org",
            "line 5: `endpoint`: Give it as",
        ),
        (
            f"{ONE}    endpoint: https://me:secret@example.org",
            "line 4: `endpoint`: An address may not hold a password.",
        ),
        (f"{ONE}    prompt: Do {{{{tsk}}}}", "line 4: `prompt`: There is no {{tsk}}. Did you mean `task`?"),
        (f"{ONE}    prompt: Do {{{{previous}}}}", "line 4: `prompt`: No step comes before"),
        (
            f"{ONE}  - {{name: again, tool: codex, model: GPT-6.2-sol}}",
            "line 4: `blocks`: again is a setup of an earlier block too.",
        ),
        (f"limit: 2\n{ONE.replace('sol', 'son')}", "line 4: `model`: gpt-6.2-son has no price to cap."),
        (f"budget: lots\n{ONE}", "line 1: `budget`: 'lots' is not an amount"),
        ("blocks: {tool: claude, region: us-east-1, model: claude-opus-5-5}", "line 1: `model`: Give Bedrock's own id"),
        (f"{ONE}    effort: hihg", "line 4: `effort`: 'hihg' is not known. Did you mean `high`?"),
        ("blocks: {tool: claude, model: m, effort: minimal}", "line 1: `effort`: The least that Claude Code takes"),
        (f"tasks: #12\n{ONE}", "line 1: `#12` is read as a comment."),
        (f"tasks:\n  - 11\n  - #12\n{ONE}", "line 3: `#12` is read as a comment."),
        (f"{ONE}    prompt: Fix bug #12 first", "line 4: `#12` is read as a comment."),
        (f"tasks: []\n{ONE}", "line 1: `tasks`: This names no task."),
        (
            f"{ONE}    instructions:\n      - Important: be brief",
            "line 4: `1`: This must be one piece of text. Put text",
        ),
        ("paths: !old/", "line 1: Put a value that starts with ! in quotes."),
        (f"{ONE}    options: {{max-turns: 1,000}}", "line 4: The comma in `1,000` ends the value. Write a number"),
        (f"{ONE}    prices: {{input: 2,5, output: 10}}", "line 4: The comma in `2,5` ends the value. Write a number"),
        (f"{ONE}    instructions: {{a: Be brief, be right}}", "line 4: The comma in `Be brief, be right` ends the"),
        (f"{ONE}    options:\n      max-turns: [1,000]", "line 5: The comma in `1,000` makes it two values."),
        (f"{ONE}    options:\n      max-turns: [500, 1,500]", "line 5: The comma in `1,500` makes it two values."),
        (f"{ONE}    options:\n      max-turns: 1,500", "line 5: `max-turns`: The comma in `1,500` would go to the"),
        (f"{ONE}    options:\n      MAX_TOKENS: 8,000", "line 5: `MAX_TOKENS`: The comma in `8,000` would go to the"),
        (f"{ONE}    options:\n      verbose:", "line 5: `verbose`: Give it a value"),
        (f"{ONE}    efort:", "line 4: `efort`: There is no such key."),
        (f"{ONE}    effort: [null, high]", "line 4: `effort`: A list cannot hold null."),
        (
            f"{ONE}    effort: low, high",
            "line 4: `effort`: 'low, high' is not known. For several values, write `[low, high]`.",
        ),
        (
            f"{ONE.rstrip()}, b",
            "line 3: `model`: 'gpt-6.2-sol, b' is not a model's id. For several values, write `[gpt-6.2-sol, b]`.",
        ),
        (
            f"{ONE}    instructions: {{new: AGENTS.md}}",
            "line 4: `new`: This gives the agent the name `AGENTS.md`, and not",
        ),
        (f"{ONE}    instructions: '@docs/style.md'", "line 4: `1`: This gives the agent the name `docs/style.md`"),
        (f"{ONE}    prompt: ./prompts/plan", "line 4: `prompt`: This gives the agent the name `./prompts/plan`"),
        (
            f"{ONE}    options: {{mcp-config: ./mcp.json}}",
            "line 4: `mcp-config`: `./mcp.json` is a file, and an agent's",
        ),
        (f"{ONE}    options: {{CA_FILE: ~/ca.crt}}", "line 4: `CA_FILE`: `~/ca.crt` is a file"),
        (
            f"{ONE}    options: {{append-system-prompt: A.md}}",
            "line 4: `append-system-prompt`: This gives the tool the name",
        ),
        ("a: &a [*a]", "line 1: With its aliases written out"),
    ],
)
def test_an_error_names_its_line_and_key(expand, text, expected):
    assert refusal_of(expand, text).message.startswith(f"e.yaml, {expected}")


@pytest.mark.parametrize(
    "instructions",
    [
        "\n      plain:\n      own: Be brief.",
        " {plain: , own: Be brief.}",
        "\n      -\n      - Be brief.",
        " [~, Be brief.]",
    ],
)
def test_instructions_with_no_value_are_an_empty_text(expand, instructions):
    expected = expand(f"{ONE}    instructions: ['', Be brief.]")
    actual = expand(f"{ONE}    instructions:{instructions}")
    assert [setup.identity for setup in actual] == [setup.identity for setup in expected]


def test_a_variable_with_no_value_is_set_to_an_empty_text():
    text = "commands:\n  test: pytest --junitxml=$JUNIT_REPORT\n  variables:\n    LANG:"
    assert Document(text, "").read(BenchmarkFile).commands.variables == {"LANG": ""}


@pytest.mark.parametrize(
    "lines",
    [
        "options: {max-turns: [10,20]}",
        "options:\n      DEVICES: 0,1",
        "options: {debug-file: /tmp/log.txt}",
        "options: {review_model: acme/large}",
        "instructions: Follow AGENTS.md",
        "effort:\n      - low\n      -",
    ],
)
def test_values_that_only_look_like_mistakes_are_read(expand, lines):
    assert expand(f"{ONE}    {lines}")


@given(st.integers(1000, 10**9))
def test_no_number_with_commas_is_read_as_another(number):
    for template in ("{{turns: {:,}}}", "{{turns: [5, {:,}]}}", "\n      turns: {:,}"):
        with pytest.raises(Refusal, match="The comma in"):
            evaluation_file.parse_evaluation(Document(f"{ONE}    options: {template.format(number)}", ""))


@pytest.mark.parametrize("paths", ["[billing/, '!old/']", "billing/, !old/"])
def test_paths_choose_the_code_and_tests_count_wherever_they_are(paths):
    rules = Document(f"paths: {paths}", "").read(BenchmarkFile).parsed_settings.apply_to_recipe("python", 1)
    names = ["billing/a.py", "web/a.py", "tests/test_a.py", "old/tests/test_a.py"]
    assert [rules.classify(name) for name in names] == ["code", "other", "test", "other"]


def test_a_script_may_write_the_report_itself_and_a_bare_runner_does_not():
    assert Document("commands: {test: sh run.sh}", "").read(BenchmarkFile).commands.test == "sh run.sh"
    with pytest.raises(Refusal, match="write a JUnit report"):
        Document("commands: {test: python -m pytest}", "").read(BenchmarkFile)


KEYS = ["blocks:", "tool:", "steps:", "model:", "options:", "instructions:", "hosts:", "prices:"]
VALUES = ["codex", "3.10", "~", "\\0"]
SYNTAX = ["?", ":", ",", "[", "]", "{", "}", "&a", "*a", "<<:", "|", "'", '"', "!!set", "---", "#"]
SPACING = ["\n", "\n  ", "\n  - ", " ", "\t", "\x01"]


@given(st.lists(st.sampled_from(KEYS + VALUES + SYNTAX + SPACING), max_size=25).map(" ".join))
def test_any_text_is_read_or_refused_at_one_of_its_lines(text):
    try:
        assert evaluation_file.parse_evaluation(Document(text, "e")).blocks
    except Refusal as refusal:
        line = int(re.match(r"e, line (\d+): ", refusal.message)[1])
    else:
        line = 1
    assert 1 <= line <= text.count("\n") + 1
