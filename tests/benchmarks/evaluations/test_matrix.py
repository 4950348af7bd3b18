"""The setups that an evaluation expands to: their names, identities, descriptions and routes."""

import pytest

from benchmarks.evaluations import setup_descriptions
from benchmarks.evaluations.config import evaluation_file
from benchmarks.runs.catalogue import CatalogueEntry
from fullbench.errors import Refusal
from fullbench.util.yaml_files import Document
from tests.benchmarks.evaluations.helpers import FOUR_SETUPS, ONE, expand_matrix, refusal_of


def test_a_block_gives_every_combination(expand):
    setups = expand(FOUR_SETUPS)
    assert [setup.name for setup in setups] == [
        "codex:gpt-6.2-sol (low, model_verbosity=low)",
        "codex:gpt-6.2-sol (low, model_verbosity=high)",
        "codex:gpt-6.2-sol (high, model_verbosity=low)",
        "codex:gpt-6.2-sol (high, model_verbosity=high)",
    ]
    assert {setup.agent.client_version for setup in setups} == {"3.10"}
    assert len({setup.identity for setup in setups}) == 4


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("effort: low", "effort: high", ["x (low)", "x (high)"]),
        ("version: 1.0.0", "version: 2.0.0", ["x (1.0.0)", "x (2.0.0)"]),
        ("instructions: Be brief.", "instructions: Be right.", ["x (no. 1)", "x (no. 2)"]),
    ],
)
def test_setups_of_the_same_name_are_told_apart(expand, first, second, names):
    blocks = [f"{{name: x, tool: codex, model: gpt-6.2-sol, {keys}}}" for keys in (first, second)]
    assert [setup.name for setup in expand(f"blocks: [{', '.join(blocks)}]")] == names


def test_a_matrix_with_too_many_setups_is_refused_without_being_expanded(expand):
    options = "".join(f"      option{number}: [a, b, c, d]\n" for number in range(300))
    assert refusal_of(expand, f"{ONE}    options:\n{options}").code == "matrix_too_large"


def test_a_matrix_with_too_many_cells_is_refused():
    file = evaluation_file.parse_evaluation(Document(FOUR_SETUPS, ""))
    evaluation_file.require_cell_limit(file, 1250)
    with pytest.raises(Refusal, match="is 10,008 cells, and the limit is 10,000"):
        evaluation_file.require_cell_limit(file, 1251)


def test_whatever_changes_a_result_changes_the_identity_of_a_setup(expand):
    changes = [
        "effort: low",
        "version: 0.1.0",
        "options: {A: b}",
        "instructions: Be brief.",
        "prompt: Do it.",
        "hosts: docs.invalid",
    ]
    texts = [ONE, f"minutes: 5\n{ONE}", f"limit: 1\n{ONE}", *(f"{ONE}    {change}" for change in changes)]
    assert len({expand(text)[0].identity for text in texts}) == len(texts)


def test_names_attempts_and_the_budget_are_no_part_of_the_identity_of_a_setup(expand):
    texts = [
        ONE,
        f"{ONE}    name: Ours",
        f"attempts: 9\nbudget: 3\n{ONE}",
        "blocks: {steps: {name: x, tool: codex, model: gpt-6.2-sol}}",
    ]
    assert len({expand(text)[0].identity for text in texts}) == 1


def test_each_control_has_an_identity_of_its_own(expand):
    reference, nothing = expand("blocks: [{tool: reference}, {tool: nothing}]")
    assert reference.identity != nothing.identity


def test_the_plan_shows_prompts_and_long_values_and_what_is_sent_holds_none(expand):
    options = "{DEPLOY_KEY: hunter, note: [Use our Zebra design, Or Yak], turns: 40}"
    facts, _ = expand(f"{ONE}    instructions: Mind the Okapi.\n    options: {options}")
    sent = f"{facts.name} {setup_descriptions.describe_setup(facts)}"
    shown = " ".join(setup_descriptions.describe_prompts(facts))
    assert [word for word in ("hunter", "Zebra", "Okapi", "turns=40") if word in sent] == ["turns=40"]
    assert [word for word in ("hunter", "Zebra", "Okapi", "no network") if word in shown] == ["Zebra", "Okapi"]


def test_prices_that_lack_a_cache_price_get_a_caution(people):
    text = "blocks: {tool: claude, model: m, prices: {input: 1, output: 1, cache_read: 1}}"
    [setup] = expand_matrix(people.owner.workspace, text)
    assert setup.steps[0].caution.startswith("m has no price for `cache_write`.")


def test_a_run_declared_free_takes_only_a_route_recorded_as_available_and_free(expand):
    assert refusal_of(expand, f"free: true\n{ONE}").code == "not_free"
    entry = CatalogueEntry.objects.create(
        provider="compatible",
        endpoint="https://a.invalid/v1",
        model="m",
        access_class="free_tier",
        offer="Starter",
        offer_source="https://a.invalid",
        terms_checked="2026-12-01",
    )
    text = "free: yes\nblocks: {tool: opencode, model: m, endpoint: 'a.invalid/v1/chat/completions'}"
    [setup] = expand(text)
    assert setup.agent.access_class == "free_tier"
    assert setup.agent.offer == "Starter"
    assert refusal_of(expand, text.replace("a.invalid", "b.invalid")).code == "not_free"
    CatalogueEntry.objects.filter(pk=entry.pk).update(is_withdrawn=True)
    assert "no longer available" in refusal_of(expand, text).message
