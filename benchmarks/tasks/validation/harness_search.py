"""Validates a task with one harness after another, until the commit's tests can judge it."""

from collections.abc import Callable

from benchmarks.tasks.preparation.task_preparer import TaskPreparer
from benchmarks.tasks.validation.checks import CheckName, ValidationReport, environment_failure
from benchmarks.tasks.validation.pinned_validator import PinnedValidator
from benchmarks.tasks.validation.validator import Validator
from sandboxes.builds.errors import BuildFailed
from sandboxes.recipes.protocol import FallbackCause

# A build stops at the first package that it cannot fetch, so several rounds may be needed to drop them all.
_MAX_DROP_ROUNDS = 3
# How far a validation got before it failed. Of several failures, the one that got furthest is reported.
_PROGRESS: dict[FallbackCause | None, int] = {
    FallbackCause.SET_UP_FAILS: 1,
    FallbackCause.FIX_FAILS: 1,
    FallbackCause.NOTHING_FAILS: 2,
}


def validate_with_fallbacks(preparer: TaskPreparer, on_check: Callable[[CheckName], object]) -> ValidationReport:
    """Validates a task with its default harness and then, if another harness might help, with each fallback harness.

    Returns the report of the first harness that shows the task to be valid, or invalid for a reason that no harness can
    cure. If no harness does, it returns the report of the harness that got furthest through the checks.
    """
    try:
        task = preparer.prepare_default()
    except BuildFailed as error:
        return ValidationReport(checks={CheckName.BUILDS: environment_failure(error).check})
    if preparer.pinned_blueprint:
        return PinnedValidator(task, on_check).validate()

    report = Validator(task, on_check).validate()
    for _ in range(_MAX_DROP_ROUNDS):
        if report.fallback_cause != FallbackCause.ENVIRONMENT_FAILS:
            break
        relaxed_task = preparer.prepare_without_unfetchable(task, report.checks[CheckName.BUILDS].log)
        if not relaxed_task:
            break
        task = relaxed_task
        report = Validator(task, on_check).validate()
    if not report.fallback_cause:
        return report

    failures = [report]
    for fallback_task in preparer.prepare_fallbacks(task, report.fallback_cause):
        fallback_report = Validator(fallback_task, on_check).validate()
        if not fallback_report.fallback_cause:
            return fallback_report
        failures.append(fallback_report)
    if report.may_pass_leniently:
        return Validator(task, on_check, is_strict=False).validate()
    return max(failures, key=lambda failure: _PROGRESS.get(failure.fallback_cause, 0))
