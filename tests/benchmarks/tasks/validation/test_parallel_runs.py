"""Running a validation's calls two at a time."""

import threading
import time

import pytest

from benchmarks.tasks.validation import parallel_runs
from fullbench.util import interrupts


def run_until_stopped():
    while True:
        interrupts.check()
        time.sleep(0.01)


def test_calls_stay_on_the_callers_thread_without_a_spare_slot():
    with parallel_runs.allowed_while(lambda: False):
        assert parallel_runs.run_all([threading.get_ident] * 2) == [threading.get_ident()] * 2


def test_two_calls_run_at_once_and_their_results_keep_their_order():
    both_started = threading.Barrier(2, timeout=20)
    calls = [lambda number=number: (both_started.wait(), number)[1] for number in range(4)]
    with parallel_runs.allowed_while(lambda: True):
        assert parallel_runs.run_all(calls) == [0, 1, 2, 3]


def test_a_failure_stops_the_other_call_and_is_the_one_raised():
    with parallel_runs.allowed_while(lambda: True), pytest.raises(ZeroDivisionError):
        parallel_runs.run_all([run_until_stopped, lambda: 1 / 0])


def test_cancelling_the_job_stops_every_call():
    with (
        parallel_runs.allowed_while(lambda: True),
        interrupts.when(lambda: True),
        pytest.raises(interrupts.Interrupted),
    ):
        parallel_runs.run_all([run_until_stopped] * 3)


def test_with_no_spare_slot_a_call_is_not_started_early():
    calls = []
    with parallel_runs.start_early(lambda: calls.append("made")) as get_result:
        assert calls == []
        get_result()
    assert calls == ["made"]


def test_with_a_spare_slot_a_call_starts_early():
    started = threading.Event()
    with parallel_runs.allowed_while(lambda: True), parallel_runs.start_early(started.set):
        assert started.wait(30)


def test_a_call_that_started_early_is_stopped_when_its_block_ends():
    with parallel_runs.allowed_while(lambda: True), parallel_runs.start_early(run_until_stopped) as get_result:
        pass
    with pytest.raises(interrupts.Interrupted):
        get_result()
