"""The order in which harnesses are tried, and which one's result is reported. Each validation here is scripted."""

from types import SimpleNamespace

import pytest

from benchmarks.tasks.validation import harness_search
from benchmarks.tasks.validation.checks import CheckName, ValidationReport
from sandboxes.recipes.protocol import FallbackCause

FINAL = None
ENVIRONMENT_FAILS, SET_UP_FAILS, FIX_FAILS, NOTHING_FAILS = FallbackCause


@pytest.fixture
def search(monkeypatch):
    """Returns a function that searches harnesses with the given results, and returns the reported one and all tried."""

    def run(causes, may_pass_leniently=False):
        tried = []

        def scripted_validator(harness, on_check, is_strict=True):
            name = harness if is_strict else f"lenient {harness}"
            tried.append(name)
            report = ValidationReport(fallback_cause=causes.get(name), may_pass_leniently=may_pass_leniently)
            report.record(CheckName.BUILDS, name)
            return SimpleNamespace(validate=lambda: report)

        monkeypatch.setattr(harness_search, "Validator", scripted_validator)
        preparer = SimpleNamespace(
            pinned_blueprint=None,
            prepare_default=lambda: "default",
            prepare_without_unfetchable=lambda failed, log: "relaxed" if "relaxed" in causes else None,
            prepare_fallbacks=lambda failed, cause: (name for name in causes if name.startswith("fallback")),
        )
        report = harness_search.validate_with_fallbacks(preparer, on_check=print)
        return SimpleNamespace(reported=report.checks[CheckName.BUILDS].summary, tried=tried)

    return run


def test_a_final_result_with_the_default_harness_ends_the_search(search):
    assert search({"default": FINAL, "fallback": FINAL}).tried == ["default"]


def test_the_first_fallback_with_a_final_result_is_reported(search):
    result = search({"default": FIX_FAILS, "fallback 1": NOTHING_FAILS, "fallback 2": FINAL, "fallback 3": FINAL})
    assert result.reported == "fallback 2"
    assert result.tried == ["default", "fallback 1", "fallback 2"]


def test_if_every_harness_fails_the_one_that_got_furthest_is_reported(search):
    causes = {"default": ENVIRONMENT_FAILS, "fallback 1": NOTHING_FAILS, "fallback 2": FIX_FAILS}
    assert search(causes).reported == "fallback 1"


def test_unfetchable_packages_are_dropped_before_any_fallback_is_tried(search):
    assert search({"default": ENVIRONMENT_FAILS, "relaxed": FINAL, "fallback": FINAL}).tried == ["default", "relaxed"]


def test_packages_are_dropped_at_most_three_times(search):
    assert search({"default": ENVIRONMENT_FAILS, "relaxed": ENVIRONMENT_FAILS}).tried.count("relaxed") == 3


def test_a_task_that_failed_only_strictly_is_validated_leniently_last(search):
    result = search({"default": FIX_FAILS, "fallback": FIX_FAILS}, may_pass_leniently=True)
    assert result.tried == ["default", "fallback", "lenient default"]
    assert result.reported == "lenient default"
