"""A run's state, as it follows from its attempts."""

import pytest

from benchmarks.runs.launch import launcher
from benchmarks.runs.results.run_status import RunState, load_status
from tests.benchmarks.runs.helpers import PAID_ORDER
from tests.support import worlds

PASSED = {"state": "done", "outcome": "passed"}
LOST = {"state": "failed", "outcome": "provider_error", "error": "It was overloaded."}
QUEUED = {"state": "queued"}
RUNNING = {"state": "running"}
PAUSED = {"state": "paused", "error": "It was stopped."}
CANCELLED = {"state": "cancelled"}


@pytest.fixture
def run(owner, version):
    return launcher.start_run(owner, version, PAID_ORDER)


def set_attempts(run, first, rest):
    first_id = run.attempts().earliest("pk").pk
    run.attempts().filter(pk=first_id).update(**first)
    run.attempts().exclude(pk=first_id).update(**rest)


@pytest.mark.parametrize(
    ("first", "rest", "state"),
    [
        (PASSED, PASSED, RunState.FINISHED),
        (LOST, QUEUED, RunState.RUNNING),
        (RUNNING, PAUSED, RunState.RUNNING),
        (PASSED, PAUSED, RunState.PAUSED),
        (LOST, CANCELLED, RunState.CANCELLED),
        (LOST, PASSED, RunState.INCOMPLETE),
    ],
)
def test_the_state_follows_from_the_attempts(run, first, rest, state):
    set_attempts(run, first, rest)
    assert load_status(run).state == state


def test_a_paused_probe_pauses_a_run_whose_attempts_are_queued(run):
    run.probes().update(**PAUSED)
    status = load_status(run)
    assert status.state == RunState.PAUSED
    assert status.pause_reason == "It was stopped."
    assert status.can_resume


def test_the_status_counts_the_attempts_and_gives_the_last_error(run):
    set_attempts(run, LOST, PASSED)
    status = load_status(run)
    assert status.counts == {"provider_error": 1, "passed": 11}
    assert status.graded == 11
    assert status.last_error == "It was overloaded."
    assert not status.is_open


def test_cancelling_every_open_run_answers_when_one_is_an_evaluation(people, mirrors, call):
    world = worlds.add_evaluation(people.primary_owner, mirrors)
    world.run.attempts().update(state="queued", outcome="")
    result = call("cancel_public_benchmark_run", benchmark_id=world.benchmark.pk)
    assert result["state"] == "cancelled"
    assert result["url"].endswith(world.urls["evaluation-run"])
