"""The checks of a validation, and the report of their results. The first six make a task valid."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from pydantic import Field

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.validation.valid_runs import ValidRuns
from fullbench.util.text import likely_cause, tail
from fullbench.util.values import Value
from sandboxes.builds.errors import BuildFailed, ToolchainUnavailable
from sandboxes.recipes.protocol import FallbackCause

_MAX_LOG_LENGTH = 16000


class CheckName(StrEnum):
    """The checks of a validation, in the order in which they are shown."""

    # The environment and the project build.
    BUILDS = "builds"
    # At least one test fails without the fix and passes with it.
    FAILS_BEFORE = "fails_before"
    # The upstream fix passes grading.
    PASSES_AFTER = "passes_after"
    # Nothing that an agent can read holds the fix.
    SEALED = "sealed"
    # The deciding tests give the same results in every run.
    STABLE = "stable"
    # The tests notice when a part of the fix is left out.
    REJECTS_BROKEN = "rejects_broken"
    # The tests pass the fix with other private names and other wordings. This one bears only on the task's grade.
    ACCEPTS_VARIANTS = "accepts_variants"


class CheckResult(StrEnum):
    """The result of one check."""

    PASSED = "passed"
    FAILED = "failed"
    # The task stays valid, and what was found goes into its spec or its grade.
    FLAGGED = "flagged"
    NOT_APPLICABLE = "not_applicable"


class Check(Value):
    """The result of one check, with a sentence about it and the log that shows it."""

    name: CheckName
    result: CheckResult
    summary: str
    log: str = ""
    # True if the project could not be built, or its tests could not pass, even with the fix. A setting may mend that.
    is_set_up_failure: bool = Field(default=False, exclude_if=operator.not_)


class CheckFailed(Exception):
    """Raised when one of a task's validation checks fails, which ends the validation with the current harness.

    If `fallback_cause` is set, the task may still pass with another harness.
    """

    def __init__(
        self, name: CheckName, summary: str, log: str = "", fallback_cause: FallbackCause | None = None
    ) -> None:
        self.check = Check(
            name=name,
            result=CheckResult.FAILED,
            summary=summary,
            log=tail(log, _MAX_LOG_LENGTH),
            is_set_up_failure=fallback_cause not in (None, FallbackCause.NOTHING_FAILS),
        )
        self.fallback_cause = fallback_cause


def environment_failure(error: BuildFailed) -> CheckFailed:
    """Returns the CheckFailed to raise when a task's environment could not be resolved or built during validation."""
    summary = f"The environment does not build: {likely_cause(str(error))}"
    if isinstance(error, ToolchainUnavailable):
        summary = str(error)
    return CheckFailed(CheckName.BUILDS, summary, str(error), FallbackCause.ENVIRONMENT_FAILS)


@dataclass
class ValidationReport:
    """The results of validating a task with one harness."""

    checks: dict[CheckName, Check] = field(default_factory=dict)
    flaky_tests: Sequence[str] = ()
    # This is set if a check failed in a way that another harness may not.
    fallback_cause: FallbackCause | None = None
    # The task failed only because the validator was strict.
    may_pass_leniently: bool = False
    # These two are set only if every check held.
    blueprint: Blueprint | None = None
    runs: ValidRuns | None = None

    def record(self, name: CheckName, summary: str, log: str = "", result: CheckResult = CheckResult.PASSED) -> None:
        """Records a check that did not fail."""
        self.checks[name] = Check(name=name, result=result, summary=summary, log=log)

    def record_failure(self, failure: CheckFailed) -> None:
        self.checks[failure.check.name] = failure.check
        self.fallback_cause = failure.fallback_cause

    def all_checks(self) -> list[Check]:
        """Returns all the checks in order, with those that were not reached marked as not applicable."""
        return [
            self.checks.get(name) or Check(name=name, result=CheckResult.NOT_APPLICABLE, summary="Not reached.")
            for name in CheckName
        ]
