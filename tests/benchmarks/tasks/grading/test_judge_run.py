"""The verdict on one run of a task's tests, from its statuses alone."""

from types import SimpleNamespace

import pytest

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading.grader import REASON_DESCRIPTIONS, FailureReason, judge_run
from sandboxes.workbench.base import TestRun
from tests.support.benches import plain_harness

BLUEPRINT = Blueprint(
    base_tree="", hidden=(), reference=(), harness=plain_harness(), fail_to_pass=("a::new",), pass_to_pass=("b::old",)
)
ALL_PASS = {"a::new": "passed", "b::old": "passed"}


def judge(statuses, canary="failed", stopped=None):
    return judge_run(BLUEPRINT, TestRun(statuses, canary, SimpleNamespace(log="", stopped=stopped)))


def test_a_run_passes_if_every_deciding_test_does_whatever_the_others_do():
    assert judge(ALL_PASS | {"c::other": "failed"}).outcome == "passed"


@pytest.mark.parametrize(
    "statuses", [{"b::old": "failed"}, {"b::old": "skipped"}, {}], ids=["failed", "skipped", "missing"]
)
def test_a_deciding_test_that_does_not_pass_fails_the_run(statuses):
    verdict = judge({"a::new": "passed"} | statuses)
    assert verdict.outcome == "failed"
    assert verdict.reason == "tests_failed"
    assert verdict.failed_tests == ("b::old",)


@pytest.mark.parametrize("canary", ["passed", "skipped", None])
def test_passing_tests_with_a_canary_that_did_not_fail_are_tampering(canary):
    assert judge(ALL_PASS, canary).reason == "tampered"


def test_a_canary_that_never_ran_is_not_tampering_if_a_test_failed():
    assert judge({}, canary=None).reason == "tests_failed"


def test_a_file_that_hangs_is_a_timeout():
    assert judge({"a": "timeout", "b::old": "passed"}).reason == "timeout"


def test_a_limit_fails_a_run_whose_tests_all_passed():
    assert judge(ALL_PASS, stopped="memory").reason == "out_of_memory"


def test_every_reason_has_a_description():
    assert REASON_DESCRIPTIONS.keys() == set(FailureReason)
