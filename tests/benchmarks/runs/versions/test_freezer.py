"""The rules of a freeze, on rows alone."""

import pytest
from django.utils import timezone

from benchmarks.runs.models import ControlCheck
from benchmarks.runs.versions import freezer, task_selection
from fullbench.errors import Refusal
from tests.support import worlds


@pytest.fixture
def three_tasks(owner, mirrors):
    """A version of three tasks that has no number yet, with a control check for each that has ended."""
    version = worlds.build(owner, mirrors, tasks=3).version
    version.runs.all().delete()
    version.number = None
    version.save()
    for task in version.tasks.all():
        ControlCheck.objects.create(version=version, revision=task.revision, ref=task.ref, state="done")
    return version


def end_the_checks(version):
    freezer.number_version_if_checked(version.control_checks.last())
    version.refresh_from_db()


def test_a_spec_that_awaits_approval_holds_the_freeze_up(world, people):
    [unapproved] = task_selection.select_tasks(world.benchmark).waiting["approval"]
    with pytest.raises(Refusal, match=f"awaiting approval: {unapproved}") as refused:
        freezer.freeze_version(people.primary_owner, world.benchmark)
    assert refused.value.code == "commits_undecided"
    assert refused.value.first_command == "fullbench approve calc --all"


@pytest.mark.parametrize(("parent", "advice"), [("a" * 40, "Mine a wider window"), ("", "has more commits")])
def test_with_too_few_tasks_the_advice_is_a_whole_command_that_can_help(world, people, parent, advice):
    world.benchmark.source.commits.update(parent=parent)
    world.benchmark.tasks.update(exclusion="It is far too easy.", excluded_at=timezone.now())
    with pytest.raises(Refusal, match=advice) as refused:
        freezer.freeze_version(people.primary_owner, world.benchmark)
    assert refused.value.first_command.startswith("fullbench mine https://github.com/acme/calc --name calc --since ")
    assert refused.value.first_command.endswith("EARLIER_DATE") == bool(parent)


def test_an_invalid_a_leaking_and_an_excluded_task_are_left_out_with_reasons(world):
    reasons = {exclusion.code: exclusion.reason for exclusion in task_selection.select_tasks(world.benchmark).left_out}
    assert set(reasons) == {"invalid", "spec_leaks", "excluded"}
    assert reasons["invalid"].startswith("Failed the check")
    assert reasons["spec_leaks"] == "The spec quotes the upstream fix."
    assert reasons["excluded"] == worlds.MARKUP


def test_a_version_gets_no_number_while_a_check_is_unfinished(three_tasks):
    three_tasks.control_checks.filter(pk=three_tasks.control_checks.first().pk).update(state="running")
    end_the_checks(three_tasks)
    assert three_tasks.number is None


def test_a_task_that_a_control_gets_wrong_is_left_out(three_tasks):
    ref = three_tasks.tasks.first().ref
    three_tasks.control_checks.filter(ref=ref).update(wrong="The control nothing passed.")
    end_the_checks(three_tasks)
    assert three_tasks.number == 1
    assert not three_tasks.tasks.filter(ref=ref).exists()
    assert three_tasks.exclusions[-1]["code"] == "control"


def test_a_version_gets_no_number_if_the_controls_leave_too_few_tasks(three_tasks):
    three_tasks.control_checks.exclude(ref=three_tasks.tasks.first().ref).update(wrong="The control nothing passed.")
    end_the_checks(three_tasks)
    assert three_tasks.number is None
    assert three_tasks.refusal == "The controls leave 1 task. The control nothing passed."
