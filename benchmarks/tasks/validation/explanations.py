"""Words the failure of a check for a person, with the likely cause from the tests' log."""

import re
from collections.abc import Mapping

from benchmarks.tasks.grading.grader import REASON_BY_LIMIT, REASON_DESCRIPTIONS
from benchmarks.tasks.validation import skipped_tests
from benchmarks.tasks.validation.checks import CheckFailed, CheckName
from fullbench.util.text import format_list, likely_cause, one_line
from sandboxes.harness import Harness, ReportFormat
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import FallbackCause, Project
from sandboxes.workbench.base import CANARY_LOG_NAME, TestRun

_MAX_REASONS = 3


def nothing_passes(after: TestRun, project: Project) -> CheckFailed:
    """Returns the CheckFailed to raise when a test run with the upstream fix hit a limit or had no passing test."""
    opening = "With the upstream fix, the tests do not pass:"
    log = after.result.log
    if limit := after.result.stopped:
        return CheckFailed(CheckName.PASSES_AFTER, f"{opening} {REASON_DESCRIPTIONS[REASON_BY_LIMIT[limit]]}.", log)
    skipped = skipped_tests.describe_skipped(after, project)
    only_skipped = skipped and "failed" not in after.statuses.values()
    cause = "" if only_skipped else _cause_of_failure(log, project)
    summary = " ".join(f"{opening} none passes. {skipped} {cause}".split())
    return CheckFailed(CheckName.PASSES_AFTER, summary, log, FallbackCause.FIX_FAILS)


def nothing_fails(before: TestRun, after: TestRun, project: Project, harness: Harness) -> CheckFailed:
    """Returns the CheckFailed to raise when no test both fails without the upstream fix and passes with it."""
    if harness.report == ReportFormat.KTAP and before.canary is None:
        summary = "Without the fix the kernel panics or hangs before any test has reported a failure."
        return CheckFailed(CheckName.FAILS_BEFORE, summary, before.result.log)
    skipped = skipped_tests.describe_skipped(after, project)
    summary = f"{skipped} No other test" if skipped else "No test"
    summary += " fails without the fix and passes with it."
    still_failing = [test for test, status in after.statuses.items() if status in ("failed", "timeout")]
    if still_failing:
        cause = _cause_of_failure(after.result.log, project)
        summary += f" These fail even with it: {format_list(still_failing, 3)}. {cause}"
        return CheckFailed(CheckName.FAILS_BEFORE, summary, after.result.log, FallbackCause.FIX_FAILS)
    log = after.result.log if skipped else before.result.log
    return CheckFailed(CheckName.FAILS_BEFORE, summary, log, FallbackCause.NOTHING_FAILS)


def canary_not_run(harness: Harness, log: str) -> CheckFailed:
    """Returns the CheckFailed to raise when a test run with the upstream fix did not report the canary as failed."""
    summary = "The runner did not run the canary test. Its settings may name each test file, or filter them."
    if harness.report == ReportFormat.JUNIT:
        summary += ' Pass "$@" to the test command, or give a `canary` that it runs.'
    return CheckFailed(CheckName.PASSES_AFTER, summary, log)


def describe_left_out(reasons: Mapping[str, str]) -> str:
    """Returns sentences that name the submodules and LFS files which a task lacks, grouped by the reason."""
    paths_by_reason: dict[str, list[str]] = {}
    for path, reason in sorted(reasons.items()):
        paths_by_reason.setdefault(reason, []).append(one_line(path))
    groups = list(paths_by_reason.items())[:_MAX_REASONS]
    return " ".join(f"The task lacks {format_list(paths, 3)}: {one_line(reason)}" for reason, paths in groups)


def _cause_of_failure(log: str, project: Project) -> str:
    """Returns the line of the tests' log that most likely says why the tests failed.

    If the cause is a missing git submodule, it returns a sentence that says so instead.
    """
    cause = likely_cause("\n".join(line for line in log.splitlines() if CANARY_LOG_NAME not in line))
    for submodule in re.findall(r"(?m)^[ \t]*path\s*=\s*(.*\S)", read_text(project.after, ".gitmodules")):
        if submodule in cause and not any(path.startswith(f"{submodule}/") for path in project.after):
            return f"They read the submodule {one_line(submodule)}, which could not be fetched."
    return cause
