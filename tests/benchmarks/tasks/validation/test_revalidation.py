"""What becomes of tasks that an earlier release validated, and what a running validation shows."""

from importlib import import_module

import pytest
from django.apps import apps
from django.test import Client
from django.urls import reverse

from benchmarks.runs.versions import freezer
from benchmarks.tasks.models import Task, Validation
from benchmarks.tasks.validation import validation_actions
from benchmarks.tools import progress
from fullbench.credits import ledger
from fullbench.errors import Refusal
from mining.source_settings import SourceSettings
from tests.support import worlds


@pytest.fixture
def world(people, mirrors):
    return worlds.build(people.primary_owner, mirrors, commits=40)


def upgrade():
    import_module("benchmarks.tasks.migrations.0003_validate_again").validate_again(apps, None)
    import_module("benchmarks.tasks.migrations.0006_old_grading").mark(apps, None)


def test_an_upgrade_has_the_valid_tasks_that_no_version_holds_validated_again_for_free(world, people):
    frozen = set(world.version.tasks.values_list("task", flat=True))
    valid = {
        task.pk: task.validation_id for task in Task.objects.in_window(world.benchmark) if task.validity == "valid"
    }
    assert valid.keys() > frozen
    balance = ledger.balance(world.benchmark.workspace)
    upgrade()
    tasks = list(Task.objects.filter(pk__in=valid))
    assert {task.pk for task in tasks if task.validity == "valid"} == frozen
    assert Validation.objects.filter(pk__in=valid.values()).count() == len(valid)
    unfrozen = [task for task in tasks if task.pk not in frozen]
    jobs = validation_actions.validate_tasks(people.primary_owner, world.benchmark, unfrozen)
    assert jobs.count() == len(valid) - len(frozen)
    assert not ledger.unreserved(jobs).exists()
    assert ledger.balance(world.benchmark.workspace) == balance


def test_a_new_version_never_takes_an_earlier_release_s_grading_and_an_unchanged_one_stays(people, mirrors):
    owner = people.primary_owner
    world = worlds.build(people.primary_owner, mirrors, commits=4)
    unchanged = freezer.freeze_version(owner, world.benchmark)
    upgrade()
    assert freezer.freeze_version(owner, world.benchmark) == unchanged
    with pytest.raises(Refusal, match="validated again, free"):
        freezer.freeze_version(owner, world.benchmark, agent_minutes=10)
    assert Validation.objects.unfinished().filter(is_charged=True).count() == 2
    assert world.benchmark.versions.count() == 2


def test_naming_a_task_that_has_an_earlier_release_s_grading_validates_it_again_for_free(world, people):
    upgrade()
    [job] = validation_actions.validate_tasks(people.primary_owner, world.benchmark, [world.task])
    assert job.state == "queued"
    assert job.is_charged


def test_the_page_and_the_tools_show_which_check_a_validation_is_at(world, people, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    task = world.task
    task.validation = task.validations.create(state="running")
    task.save()
    task.record_current_check("stable")
    [step] = [step for step in progress.describe(world.benchmark).steps if step.name == "Validate"]
    assert f"{task} is at the check stable" in str(step.summary)
    client = Client()
    client.force_login(people.owner.user)
    assert "is at the check stable" in client.get(reverse("tasks", args=[world.benchmark.pk])).text
    page = client.get(reverse("task", args=[world.benchmark.pk, task.commit.sha]))
    assert "at the check <code>stable</code>" in page.text


def test_stored_commands_that_could_have_no_canary_still_open():
    assert SourceSettings.model_validate({"commands": {"test": "make test"}}).commands.test == "make test"
