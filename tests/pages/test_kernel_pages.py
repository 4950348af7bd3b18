"""What a creator is told, and charged, when the recipe is the kernel's."""

import shutil

import pytest
from django.urls import reverse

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
    world.benchmark.source.recipe = RECIPE
    world.benchmark.source.save()
    Task.objects.filter(pk=world.task.pk).update(validation=None)
    return world


@pytest.mark.slow
def test_the_source_page_has_a_notice_and_nothing_is_spent_until_one_command_has_built_the_image(
    kernel, browse, people
):
    def page():
        return browse("member").get(reverse("benchmark", args=[kernel.benchmark.pk])).text

    assert f"<code>fullbench image {RECIPE}</code>" in page()
    assert steps.all_steps(kernel.benchmark)[2].command == f"fullbench image {RECIPE}"
    for action in (validation_actions.validate_tasks, preparation_actions.prepare_tasks):
        with pytest.raises(Refusal, match="has not been built"):
            action(people.primary_owner, kernel.benchmark)
    recipe_images.build_image(kernel.benchmark.source.effective_recipe)
    assert "fullbench image" not in page()
    assert validation_actions.validate_tasks(people.primary_owner, kernel.benchmark).count() == 1


def test_a_kernel_is_charged_at_the_large_sandboxs_prices(kernel, people, settings):
    settings.VALIDATION_CREDITS, settings.LARGE_VALIDATION_CREDITS = 1, 7
    settings.ATTEMPT_CREDITS, settings.LARGE_ATTEMPT_CREDITS = 1, 3
    recipe_images.build_image(kernel.benchmark.source.effective_recipe)
    member, before = people.primary_owner, ledger.balance(kernel.benchmark.workspace)
    assert costs.validation_cost(kernel.benchmark, None).credits == 7
    validation_actions.validate_tasks(member, kernel.benchmark)
    assert before - ledger.balance(member.workspace) == 7
    estimate = estimates.estimate_run(member, kernel.version, Order(["nothing"]))
    assert estimate.credits == 3 * estimate.attempts > 0


def test_the_command_builds_the_image_or_names_what_the_machine_lacks(at):
    cli = at("installed")
    older = f'[ "$1" = --version ] && exec echo bubblewrap 0.8.0\nexec {shutil.which("bwrap")} "$@"'
    with path_with("bwrap", older) as path:
        assert "0.11 or later" in cli.refusal("image", RECIPE, PATH=path)["next"]
    assert cli.sql("SELECT name FROM benchmarks_builtimage") == []
    assert cli.json("image", " Linux-Kernel-KUnit")["image"] == "kernel"
    assert cli.json("credits", FULLBENCH_ATTEMPT_CREDITS="2")["prices"] == {
        "validation": 0,
        "attempt": 2,
        "large_validation": 0,
        "large_attempt": 8,
    }


def test_a_recipes_advice_follows_the_statement_and_no_other_prompt_changes():
    def prompt(**harness):
        blueprint = Blueprint(base_tree="", hidden=(), reference=(), harness=plain_harness(**harness))
        return prompts.render_prompt(Definition(statement="Do {it}.", blueprint=blueprint))

    assert prompt().endswith("ignored.\n\nDo {it}.\n")
    assert prompt(advice="Run this.") == f"{prompt()}\nRun this.\n"
