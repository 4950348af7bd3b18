"""What a validation costs, with the checks themselves left out."""

from contextlib import nullcontext

import pytest

from benchmarks.tasks.validation import validation_actions
from benchmarks.tasks.validation.checks import ValidationReport
from fullbench.credits import ledger
from fullbench.errors import Refusal


@pytest.fixture
def workspace(world, monkeypatch, settings):
    """The workspace of a benchmark with no verdicts yet, whose validations all end at once as invalid."""
    settings.VALIDATION_CREDITS = 3
    world.benchmark.tasks.update(validation=None)
    monkeypatch.setattr(validation_actions, "open_preparer", lambda task: nullcontext())
    monkeypatch.setattr(validation_actions, "validate_with_fallbacks", lambda preparer, on_check: ValidationReport())
    return world.benchmark.workspace


def test_a_validation_is_charged_once_however_often_it_is_asked_for(world, workspace, people):
    balance = ledger.balance(workspace)
    for _ in range(2):
        jobs = validation_actions.validate_tasks(people.primary_owner, world.benchmark, [world.task])
    record = validation_actions.run_validation(jobs.get())
    record()
    assert ledger.balance(workspace) == balance - 3


def test_a_validation_that_ends_in_an_error_costs_nothing(world, workspace, people):
    balance = ledger.balance(workspace)
    jobs = validation_actions.validate_tasks(people.primary_owner, world.benchmark, [world.task])
    validation_actions.refund_validation(jobs.get())
    assert ledger.balance(workspace) == balance


def test_a_validation_past_the_balance_is_refused(world, workspace, people, settings):
    settings.VALIDATION_CREDITS = ledger.balance(workspace) + 1
    with pytest.raises(Refusal) as refusal:
        validation_actions.validate_tasks(people.primary_owner, world.benchmark, [world.task])
    assert refusal.value.code == "insufficient_credits"
