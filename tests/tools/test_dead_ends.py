"""A refusal or a next step must lead somewhere, and a change must not lose or charge for work that it outdates."""

import pytest

from benchmarks.lifecycle import steps
from benchmarks.models import Benchmark
from benchmarks.tasks.models import Task, Validation
from benchmarks.tasks.validation import validation_actions
from fullbench.agent_api.registry import all_tools
from fullbench.credits import ledger
from fullbench.jobs import leases
from fullbench.jobs.kinds import JOB_KINDS
from mining.models import IMPORTED_RECIPE, Source
from tests.support import worlds
from tests.tools.test_parity import arguments

PUBLIC_ONLY = [
    "preview_public_benchmark",
    "publish_public_benchmark",
    "withdraw_public_benchmark",
    "contribute_public_benchmark",
    "withdraw_contribution",
    "set_contribution_ranking",
]


@pytest.fixture
def ours(people, mirrors, own_secrets):
    return worlds.add_evaluation(people.primary_owner, mirrors)


@pytest.fixture
def waiting(people, ours, settings):
    """The private benchmark, with its validations queued at a credit each."""
    settings.VALIDATION_CREDITS = 1
    ours.benchmark.tasks.update(validation=None)
    ours.balance = ledger.balance(ours.benchmark.workspace)
    ours.jobs = validation_actions.validate_tasks(people.primary_owner, ours.benchmark)
    assert ledger.balance(ours.benchmark.workspace) == ours.balance - 5
    return ours


def test_every_public_only_tool_gives_a_private_benchmark_the_same_one_next_step(ours, call):
    for name in PUBLIC_ONLY:
        error = call(name, **arguments(all_tools()[name], ours))["error"]
        assert "is private, so it can never be published" in error["message"], name
        assert error["next"] == "To publish results, make a public benchmark of a public repository.", name


def test_an_imported_benchmark_has_no_settings_or_window_to_change(people, ours, call, client):
    sources = Source.objects.filter(benchmark=ours.benchmark)
    sources.update(recipe=IMPORTED_RECIPE)
    Benchmark.objects.filter(source__in=sources).update(kind="imported")
    before = list(sources.values())
    asked = {"benchmark_id": ours.benchmark.pk}
    assert call("configure_private_benchmark", **asked, settings="recipe: python")["error"]["code"] == "imported"
    assert call("mine_public_benchmark", **asked, since="2026-06-01")["error"]["code"] == "imported"
    client.force_login(people.primary_owner.user)
    response = client.post(ours.urls["benchmark-settings"], {"do": "save", "settings": "recipe: python"})
    assert "were imported" in response.text
    assert list(sources.values()) == before
    assert Task.objects.in_window(ours.benchmark).exclude(validation=None).count() == 6


@pytest.mark.parametrize("changed", ["tests: checks/", "max_files: 3"])
def test_changing_the_settings_drops_the_waiting_validations_uncharged(waiting, call, changed):
    assert "error" not in call("configure_private_benchmark", benchmark_id=waiting.benchmark.pk, settings=changed)
    assert set(waiting.jobs.values_list("state", flat=True)) == {"cancelled"}
    assert ledger.balance(waiting.benchmark.workspace) == waiting.balance


def test_excluding_a_commit_drops_its_waiting_validation(waiting, call):
    call("exclude_commit", benchmark_id=waiting.benchmark.pk, sha=waiting.task.commit.sha, reason="It is not wanted.")
    assert waiting.jobs.get(task=waiting.task).state == "cancelled"
    assert ledger.balance(waiting.benchmark.workspace) == waiting.balance - 4


def test_a_validation_whose_commit_has_left_the_window_is_dropped(waiting, call):
    call("mine_public_benchmark", benchmark_id=waiting.benchmark.pk, since="2026-06-01")
    while job := leases.claim(JOB_KINDS[Validation]):
        validation_actions.run_validation(job)
    assert ledger.balance(waiting.benchmark.workspace) == waiting.balance


def fail_every_task(benchmark, check):
    checks = [{"name": check, "result": "failed", "summary": "", "log": ""}]
    Validation.objects.filter(task__benchmark=benchmark).update(blueprint_digest="", checks=checks)


@pytest.mark.parametrize(
    ("private", "tool"), [(True, "configure_private_benchmark"), (False, "create_private_benchmark")]
)
def test_where_no_task_builds_the_next_step_is_commands_of_one_s_own(people, mirrors, own_secrets, call, private, tool):
    benchmark = worlds.build(people.primary_owner, mirrors, private=private).benchmark
    fail_every_task(benchmark, "builds")
    assert steps.next_command(benchmark).endswith("--settings-file FILE")
    assert call("get_public_benchmark", benchmark_id=benchmark.pk)["next_step"]["tool"] == tool


def test_where_no_commit_s_tests_show_its_fix_the_next_step_is_a_wider_window(world):
    fail_every_task(world.benchmark, "fails_before")
    assert steps.next_command(world.benchmark).endswith("--since EARLIER_DATE")


def test_no_spec_is_to_be_approved_while_every_verdict_so_far_is_invalid(world):
    fail_every_task(world.benchmark, "builds")
    world.benchmark.tasks.filter(spec__approved_at=None).update(validation=None)
    assert steps.next_command(world.benchmark) == "fullbench validate calc"
