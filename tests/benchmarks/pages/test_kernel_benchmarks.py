"""What a creator is told, and charged, when the recipe is the kernel's."""

import shutil

import pytest

from benchmarks.lifecycle import steps
from benchmarks.runs.launch import estimates
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.setups import prompts
from benchmarks.tasks import recipe_images
from benchmarks.tasks.definitions import Blueprint, Definition
from benchmarks.tasks.models import Task
from benchmarks.tasks.preparation import preparation_actions
from benchmarks.tasks.validation import validation_actions
from benchmarks.tools import costs
from fullbench.credits import ledger
from fullbench.errors import Refusal
from tests.support.benches import plain_harness
from tests.support.cli import path_with

RECIPE = "linux-kernel-kunit"


@pytest.fixture
def kernel(world):
    """A kernel's benchmark with one task to validate, on a site that has not built the kernel image."""
    world.benchmark.source.recipe = RECIPE
    world.benchmark.source.save()
    Task.objects.filter(pk=world.task.pk).update(validation=None)
    return world


def test_until_the_image_is_built_the_page_and_the_step_name_the_command_that_builds_it(kernel, browse):
    assert f"<code>fullbench image {RECIPE}</code>" in browse("member").get(kernel.urls["benchmark"]).text
    assert steps.all_steps(kernel.benchmark)[2].command == f"fullbench image {RECIPE}"


@pytest.mark.parametrize("action", [validation_actions.validate_tasks, preparation_actions.prepare_tasks])
def test_until_the_image_is_built_no_work_starts(kernel, people, action):
    with pytest.raises(Refusal, match="has not been built"):
        action(people.primary_owner, kernel.benchmark)


@pytest.mark.integration
def test_once_the_image_is_built_a_kernel_is_charged_the_prices_of_the_large_sandbox(kernel, people, browse, settings):
    settings.VALIDATION_CREDITS = 1
    settings.LARGE_VALIDATION_CREDITS = 7
    settings.ATTEMPT_CREDITS = 1
    settings.LARGE_ATTEMPT_CREDITS = 3
    recipe_images.build_image(kernel.benchmark.source.effective_recipe)
    assert "fullbench image" not in browse("member").get(kernel.urls["benchmark"]).text

    member = people.primary_owner
    balance = ledger.balance(member.workspace)
    assert costs.validation_cost(kernel.benchmark, None).credits == 7
    assert validation_actions.validate_tasks(member, kernel.benchmark).count() == 1
    assert ledger.balance(member.workspace) == balance - 7

    estimate = estimates.estimate_run(member, kernel.version, Order(["nothing"]))
    assert estimate.attempts > 0
    assert estimate.credits == 3 * estimate.attempts


@pytest.mark.integration
def test_the_command_builds_the_image_or_names_what_the_machine_lacks(at):
    cli = at("installed")
    old_bubblewrap = f'[ "$1" = --version ] && exec echo bubblewrap 0.8.0\nexec {shutil.which("bwrap")} "$@"'
    with path_with("bwrap", old_bubblewrap) as path:
        assert "0.11 or later" in cli.refusal("image", RECIPE, PATH=path)["next"]
    assert cli.sql("SELECT name FROM benchmarks_builtimage") == []
    assert cli.json("image", " Linux-Kernel-KUnit")["image"] == "kernel"
    prices = cli.json("credits", FULLBENCH_ATTEMPT_CREDITS="2")["prices"]
    assert prices == {"validation": 0, "attempt": 2, "large_validation": 0, "large_attempt": 8}


def test_a_recipes_advice_follows_the_statement_and_no_other_prompt_changes():
    def prompt(**harness):
        blueprint = Blueprint(base_tree="", hidden=(), reference=(), harness=plain_harness(**harness))
        return prompts.render_prompt(Definition(statement="Do {it}.", blueprint=blueprint))

    assert prompt().endswith("ignored.\n\nDo {it}.\n")
    assert prompt(advice="Run this.") == f"{prompt()}\nRun this.\n"
