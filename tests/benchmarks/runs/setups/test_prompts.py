"""The prompt that an agent is given."""

from benchmarks.runs.setups import prompts
from benchmarks.tasks.definitions import Blueprint, Definition
from tests.support.benches import plain_harness


def define_task():
    blueprint = Blueprint(base_tree="", hidden=(), reference=(), harness=plain_harness())
    return Definition(statement=r"Fix {{previous}} \1 {0}", blueprint=blueprint)


def test_a_placeholder_in_a_statement_or_an_earlier_message_stays_text():
    definition = define_task()
    template = prompts.build_template("After {{ previous }}.", "Be brief.", ["docs.invalid"])
    prompt = prompts.render_prompt(definition, template, previous_message="{{task}}")
    assert prompt.startswith("After {{task}}.\n")
    assert prompt.endswith(f"{definition.statement}\n\nBe brief.\n")
    assert "Only docs.invalid can be reached" in prompt


def test_an_evaluation_that_changes_nothing_has_the_standard_prompt():
    definition = define_task()
    standard = prompts.PROMPT.format(statement=definition.statement)
    assert prompts.render_prompt(definition) == standard
    assert prompts.render_prompt(definition, prompts.build_template("", "", [])) == standard
