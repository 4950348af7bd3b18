"""A change that makes a queued validation pointless drops it, and gives its credits back."""

import pytest

from benchmarks.tasks.models import Validation
from benchmarks.tasks.validation import validation_actions
from fullbench.credits import ledger
from fullbench.jobs import leases
from fullbench.jobs.kinds import JOB_KINDS
from tests.support import worlds


@pytest.fixture
def queued(own_secrets, people, mirrors, settings):
    """A private benchmark with five validations queued at a credit each, and its balance from before."""
    settings.VALIDATION_CREDITS = 1
    world = worlds.add_evaluation(people.primary_owner, mirrors)
    world.benchmark.tasks.update(validation=None)
    world.balance_before = ledger.balance(world.benchmark.workspace)
    world.jobs = validation_actions.validate_tasks(people.primary_owner, world.benchmark)
    assert credits_held(world) == 5
    return world


def credits_held(world):
    return world.balance_before - ledger.balance(world.benchmark.workspace)


@pytest.mark.parametrize("new_settings", ["tests: checks/", "max_files: 3"])
def test_changing_the_settings_drops_every_queued_validation(queued, call, new_settings):
    assert "error" not in call("configure_private_benchmark", benchmark_id=queued.benchmark.pk, settings=new_settings)
    assert set(queued.jobs.values_list("state", flat=True)) == {"cancelled"}
    assert credits_held(queued) == 0


def test_excluding_a_commit_drops_its_validation(queued, call):
    call("exclude_commit", benchmark_id=queued.benchmark.pk, sha=queued.task.commit.sha, reason="It is not wanted.")
    assert queued.jobs.get(task=queued.task).state == "cancelled"
    assert credits_held(queued) == 4


def test_a_validation_whose_commit_has_left_the_window_is_dropped(queued, call):
    call("mine_public_benchmark", benchmark_id=queued.benchmark.pk, since="2026-06-01")
    while job := leases.claim(JOB_KINDS[Validation]):
        validation_actions.run_validation(job)
    assert credits_held(queued) == 0
