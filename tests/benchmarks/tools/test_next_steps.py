"""A refusal or a next step always leads somewhere that can help."""

import pytest

from benchmarks.lifecycle import steps
from benchmarks.models import Benchmark
from benchmarks.tasks.models import Task, Validation
from fullbench.agent_api.registry import all_tools
from mining.models import IMPORTED_RECIPE, IneligibleReason, Source
from tests.support import worlds
from tests.sweeps.tool_arguments import required_arguments

PUBLIC_ONLY_TOOLS = [
    "preview_public_benchmark",
    "publish_public_benchmark",
    "withdraw_public_benchmark",
    "contribute_public_benchmark",
    "withdraw_contribution",
    "set_contribution_ranking",
]


@pytest.fixture
def private(own_secrets, people, mirrors):
    return worlds.add_evaluation(people.primary_owner, mirrors)


def fail_every_task(benchmark, check):
    checks = [{"name": check, "result": "failed", "summary": "", "log": ""}]
    Validation.objects.filter(task__benchmark=benchmark).update(blueprint_digest="", checks=checks)


def test_every_public_only_tool_gives_a_private_benchmark_the_same_next_step(private, call):
    for name in PUBLIC_ONLY_TOOLS:
        error = call(name, **required_arguments(all_tools()[name], private))["error"]
        assert "is private, so it can never be published" in error["message"], name
        assert error["next"] == "To publish results, make a public benchmark of a public repository.", name


def test_an_imported_benchmark_has_no_settings_or_window_to_change(private, call, browse):
    benchmark_id = private.benchmark.pk
    sources = Source.objects.filter(benchmark=benchmark_id)
    sources.update(recipe=IMPORTED_RECIPE)
    Benchmark.objects.filter(pk=benchmark_id).update(kind="imported")
    before = list(sources.values())

    configured = call("configure_private_benchmark", benchmark_id=benchmark_id, settings="recipe: python")
    assert configured["error"]["code"] == "imported"
    mined = call("mine_public_benchmark", benchmark_id=benchmark_id, since="2026-06-01")
    assert mined["error"]["code"] == "imported"
    form = {"do": "save", "settings": "recipe: python"}
    assert "were imported" in browse("primary_owner").post(private.urls["benchmark-settings"], form).text

    assert list(sources.values()) == before
    assert Task.objects.in_window(private.benchmark).exclude(validation=None).count() == 6


@pytest.mark.parametrize(
    ("is_private", "tool"), [(True, "configure_private_benchmark"), (False, "configure_public_benchmark")]
)
def test_when_no_task_builds_the_next_step_is_custom_commands(people, mirrors, call, is_private, tool):
    benchmark = worlds.build(people.primary_owner, mirrors, private=is_private).benchmark
    fail_every_task(benchmark, "builds")
    assert steps.next_command(benchmark).endswith("--settings-file FILE")
    assert call("get_public_benchmark", benchmark_id=benchmark.pk)["next_step"]["tool"] == tool


def test_when_no_test_fails_before_any_fix_the_next_step_is_a_wider_window(world):
    fail_every_task(world.benchmark, "fails_before")
    assert steps.next_command(world.benchmark).endswith("--since EARLIER_DATE")


def test_while_every_verdict_so_far_is_invalid_the_next_step_is_validating_and_not_approving(world):
    fail_every_task(world.benchmark, "builds")
    world.benchmark.tasks.filter(spec__approved_at=None).update(validation=None)
    assert steps.next_command(world.benchmark) == "fullbench validate calc"


def test_when_a_toolchain_cannot_be_had_the_next_step_is_not_custom_commands(world):
    summary = "The toolchain rust 1.999.0 is not in the conda channel for amd64."
    checks = [{"name": "builds", "result": "failed", "summary": summary, "log": summary}]
    Validation.objects.update(blueprint_digest="", checks=checks)
    step = steps.next_step(steps.all_steps(world.benchmark))
    assert step.summary.endswith("A toolchain cannot be had, and earlier commits may not need it")
    assert step.command.endswith("--since EARLIER_DATE")


def test_a_runner_that_no_recipe_knows_stays_the_next_step_until_a_task_is_valid(world):
    source = world.benchmark.source
    source.recipe_problem = "The tests are run by karma."
    source.save()
    assert steps.all_steps(world.benchmark)[0].state == "done"
    fail_every_task(world.benchmark, "builds")
    step = steps.next_step(steps.all_steps(world.benchmark))
    assert "run by karma" in step.summary
    assert step.command.endswith("--settings-file FILE")


@pytest.mark.parametrize("has_earlier_commits", [True, False])
def test_an_earlier_date_is_advised_only_if_there_are_earlier_commits(world, has_earlier_commits):
    commits = world.benchmark.source.commits
    commits.update(reason=IneligibleReason.NO_TESTS, parent="a" * 40 if has_earlier_commits else "")
    step = steps.all_steps(world.benchmark)[0]
    assert step.command.endswith("--since EARLIER_DATE") == has_earlier_commits
    assert ("starts at the repository's first commit" in step.summary) != has_earlier_commits
