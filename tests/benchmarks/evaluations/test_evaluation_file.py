"""An evaluation's YAML, and the setups that it gives."""

import json
import re

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.creation.private_benchmarks import BenchmarkFile
from benchmarks.evaluations import setup_descriptions
from benchmarks.evaluations.config import evaluation_file
from benchmarks.evaluations.config.matrix import Matrix
from benchmarks.lifecycle import file_schemas
from benchmarks.runs.catalogue import CatalogueEntry
from fullbench.errors import Refusal
from fullbench.util.yaml_files import Document
from tests.support.users import ROOT

CLEAN = """attempts: 2
blocks:
  - tool: codex
    model: [gpt-6.2-sol]
    version: ["3.10"]
    effort: [low, high]
    options:
      model_verbosity: [low, high]
    instructions:
      - |
        Be brief.
        Be right.
"""
ONE = "blocks:\n  - tool: codex\n    model: gpt-6.2-sol\n"


@pytest.fixture
def setups(people):
    CatalogueEntry.objects.get_or_create(
        provider="openai", model="gpt-6.2-sol", defaults={"input_price": 1, "output_price": 1}
    )

    def expand(text):
        document = Document(text, "e.yaml")
        return [
            each.facts
            for each in Matrix(
                document, evaluation_file.parse_evaluation(document), people.owner.workspace, None
            ).setups()
        ]

    return expand


def refusal(setups, text):
    with pytest.raises(Refusal) as refused:
        setups(text)
    return refused.value


@pytest.mark.parametrize(
    "saved",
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
def test_a_file_as_people_save_it_gives_the_same_setups(setups, saved):
    assert setups(saved(CLEAN)) == setups(CLEAN)


def test_a_block_gives_every_combination(setups):
    found = setups(CLEAN)
    assert [each.name for each in found] == [
        f"codex:gpt-6.2-sol ({a}, model_verbosity={b})" for a in ("low", "high") for b in ("low", "high")
    ]
    assert ({each.agent.client_version for each in found}, len({each.identity for each in found})) == ({"3.10"}, 4)


@pytest.mark.parametrize(
    ("text", "said"),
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
        (f"{ONE}    prompt: Mend bug #12 first", "line 4: `#12` is read as a comment."),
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
def test_an_error_names_its_line_and_key(setups, text, said):
    assert refusal(setups, text).message.startswith(f"e.yaml, {said}")


@pytest.mark.parametrize(
    "instructions",
    [
        "\n      plain:\n      own: Be brief.",
        " {plain: , own: Be brief.}",
        "\n      -\n      - Be brief.",
        " [~, Be brief.]",
    ],
)
def test_instructions_with_no_value_are_an_empty_text(setups, instructions):
    expected = setups(f"{ONE}    instructions: ['', Be brief.]")
    found = setups(f"{ONE}    instructions:{instructions}")
    assert [each.identity for each in found] == [each.identity for each in expected]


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
def test_values_that_only_look_like_slips_are_read(setups, lines):
    assert setups(f"{ONE}    {lines}")


@given(st.integers(1000, 10**9))
def test_no_number_with_commas_is_read_as_another(number):
    for template in ("{{turns: {:,}}}", "{{turns: [5, {:,}]}}", "\n      turns: {:,}"):
        with pytest.raises(Refusal, match="The comma in"):
            evaluation_file.parse_evaluation(Document(f"{ONE}    options: {template.format(number)}", ""))


def test_a_matrix_past_the_limit_is_refused_without_being_written_out(setups):
    options = "".join(f"      option{number}: [a, b, c, d]\n" for number in range(300))
    assert refusal(setups, f"{ONE}    options:\n{options}").code == "matrix_too_large"
    file = evaluation_file.parse_evaluation(Document(CLEAN, ""))
    evaluation_file.require_cell_limit(file, 1250)
    with pytest.raises(Refusal, match="is 10,008 cells, and the limit is 10,000"):
        evaluation_file.require_cell_limit(file, 1251)


def test_a_setup_s_identity_is_all_of_it_but_its_names(setups):
    changes = [
        "effort: low",
        "version: 0.1.0",
        "options: {A: b}",
        "instructions: Be brief.",
        "prompt: Do it.",
        "hosts: docs.invalid",
    ]
    texts = [ONE, f"minutes: 5\n{ONE}", f"limit: 1\n{ONE}", *(f"{ONE}    {change}" for change in changes)]
    assert len({setups(text)[0].identity for text in texts}) == len(texts)
    same = [
        ONE,
        f"{ONE}    name: Ours",
        f"attempts: 9\nbudget: 3\n{ONE}",
        "blocks: {steps: {name: x, tool: codex, model: gpt-6.2-sol}}",
    ]
    assert len({setups(text)[0].identity for text in same}) == 1


def test_each_control_has_an_identity_of_its_own(setups):
    assert len({each.identity for each in setups("blocks: [{tool: reference}, {tool: nothing}]")}) == 2


def test_the_plan_shows_prompts_and_long_values_and_what_is_sent_holds_none(setups):
    options = "{DEPLOY_KEY: hunter, note: [Use our Zebra design, Or Yak], turns: 40}"
    facts, _ = setups(f"{ONE}    instructions: Mind the Okapi.\n    options: {options}")
    sent, shown = (
        f"{facts.name} {setup_descriptions.describe_setup(facts)}",
        " ".join(setup_descriptions.describe_prompts(facts)),
    )
    assert [word for word in ("hunter", "Zebra", "Okapi", "turns=40") if word in sent] == ["turns=40"]
    assert [word for word in ("hunter", "Zebra", "Okapi", "no network") if word in shown] == ["Zebra", "Okapi"]


def test_prices_that_lack_the_cache_s_get_a_caution(people):
    document = Document("blocks: {tool: claude, model: m, prices: {input: 1, output: 1, cache_read: 1}}", "")
    [contender] = Matrix(document, evaluation_file.parse_evaluation(document), people.owner.workspace, None).setups()
    assert contender.steps[0].caution.startswith("m has no price for `cache_write`.")


@pytest.mark.parametrize("paths", ["[billing/, '!old/']", "billing/, !old/"])
def test_paths_choose_the_code_and_tests_count_wherever_they_are(paths):
    rules = Document(f"paths: {paths}", "").read(BenchmarkFile).parsed_settings.apply_to_recipe("python", 1)
    names = ["billing/a.py", "web/a.py", "tests/test_a.py", "old/tests/test_a.py"]
    assert [rules.classify(name) for name in names] == ["code", "other", "test", "other"]


def test_a_script_may_write_the_report_itself_and_a_bare_runner_does_not():
    assert Document("commands: {test: sh run.sh}", "").read(BenchmarkFile).commands.test == "sh run.sh"
    with pytest.raises(Refusal, match="write a JUnit report"):
        Document("commands: {test: python -m pytest}", "").read(BenchmarkFile)


@pytest.mark.parametrize(
    "host",
    [
        "github.com",
        "https://GitHub.com./acme",
        "raw.githubusercontent.com",
        "codeload.github.com:443",
        "gitlab.com",
        "bitbucket.org",
        "git.example.invalid",
        "gitlab-01.example.invalid",
        "cdn.jsdelivr.net",
        "code.example.invalid",
        "goproxy.cn",
        "hg.example.invalid",
    ],
)
def test_a_forge_cannot_be_approved(setups, settings, host):
    settings.GIT_HOSTS = ["code.example.invalid:8443"]
    for text, line in ((f"hosts: {host}\n{ONE}", 1), (f"{ONE}    hosts:\n      - docs.invalid\n      - {host}", 6)):
        refused = refusal(setups, text)
        assert (refused.code, f"line {line}:" in refused.message) == ("forge_host", True)


@pytest.mark.parametrize("host", ["'*.com'", "192.0.2.1", "0x7f.0x1", "me@example.invalid", "com"])
def test_nor_can_anything_that_could_stand_for_one(setups, host):
    assert refusal(setups, f"hosts: {host}\n{ONE}").code == "bad_host"


@pytest.mark.parametrize("line", ["hosts: localhost:9", "endpoint: http://localhost:9/v1"])
def test_on_a_shared_server_a_private_address_takes_the_operator_s_leave(setups, settings, line):
    assert refusal(setups, f"{ONE}    {line}").code == "private_address"
    settings.PRIVATE_HOSTS = ["localhost"]
    assert len(setups(f"{ONE}    {line}")) == 1


def test_a_run_declared_free_takes_only_a_route_recorded_as_available_and_free(setups):
    assert refusal(setups, f"free: true\n{ONE}").code == "not_free"
    facts = {
        "access_class": "free_tier",
        "offer": "Starter",
        "offer_source": "https://a.invalid",
        "terms_checked": "2026-12-01",
    }
    entry = CatalogueEntry.objects.create(provider="compatible", endpoint="https://a.invalid/v1", model="m", **facts)
    text = "free: yes\nblocks: {tool: opencode, model: m, endpoint: 'a.invalid/v1/chat/completions'}"
    assert [(each.agent.access_class, each.agent.offer) for each in setups(text)] == [("free_tier", "Starter")]
    assert refusal(setups, text.replace("a.invalid", "b.invalid")).code == "not_free"
    CatalogueEntry.objects.filter(pk=entry.pk).update(is_withdrawn=True)
    assert "no longer available" in refusal(setups, text).message


def test_the_docs_examples_are_sound_by_our_reading_and_by_the_published_schemas(setups, client):
    text = "".join((ROOT / "docs" / name).read_text() for name in ("evaluations.md", "private.md"))
    examples = re.findall(r"(?s)```yaml\n(.*?)```", text)
    for example in examples:
        kind = "evaluation" if "blocks:" in example else "benchmark"
        jsonschema.validate(
            json.loads(json.dumps(yaml.safe_load(example), default=str)),
            client.get(f"/.well-known/fullbench-{kind}-schema.json").json(),
        )
        assert (
            evaluation_file.parse_evaluation(Document(example, ""))
            if kind == "evaluation"
            else Document(example, "").read(BenchmarkFile)
        )
    assert len(examples) >= 6
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(f"{ONE}    efort: low"), file_schemas.json_schema("evaluation"))
    keys = {
        key
        for kind in file_schemas.KINDS
        for part in (file_schemas.json_schema(kind), *file_schemas.json_schema(kind)["$defs"].values())
        for key in part["properties"]
    }
    assert [key for key in keys if not re.search(rf"`(\w+\.)*{key}[`.]", (ROOT / "docs/yaml.md").read_text())] == []


PIECES = [
    *[
        "blocks:",
        "tool:",
        "steps:",
        "model:",
        "options:",
        "instructions:",
        "hosts:",
        "prices:",
        "codex",
        "3.10",
        "~",
        "?",
        ":",
        ",",
        "[",
        "]",
        "{",
        "}",
        "&a",
        "*a",
        "<<:",
        "|",
        "'",
        '"',
        "!!set",
        "\\0",
        "---",
        "#",
    ],
    "\n",
    "\n  ",
    "\n  - ",
    " ",
    "\t",
    "\x01",
]


@given(st.lists(st.sampled_from(PIECES), max_size=25).map(" ".join))
def test_any_text_is_read_or_refused_at_one_of_its_lines(text):
    try:
        assert evaluation_file.parse_evaluation(Document(text, "e")).blocks
    except Refusal as refused:
        line = int(re.match(r"e, line (\d+): ", refused.message)[1])
    else:
        line = 1
    assert 1 <= line <= text.count("\n") + 1
