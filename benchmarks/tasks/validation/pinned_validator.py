"""Validates a fork's task or an import, whose deciding tests are given. It confirms those, and chooses no others."""

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading import grader
from benchmarks.tasks.grading.grader import REASON_DESCRIPTIONS, Outcome
from benchmarks.tasks.validation.checks import CheckFailed, CheckName
from benchmarks.tasks.validation.valid_runs import FirstRuns
from benchmarks.tasks.validation.validator import STABILITY_RUNS, Validator
from fullbench.util.text import format_count, format_list
from sandboxes.workbench.base import TestRun


class PinnedValidator(Validator):
    """Validates a task whose blueprint a fork or an import pinned.

    It confirms that the blueprint's deciding tests behave as stated without and with the fix, and changes nothing in
    the blueprint.
    """

    def check_fails_before(self, files: list[str]) -> FirstRuns:
        before = self._require_failing_without_fix(CheckName.FAILS_BEFORE)
        summary = f"Failing without the fix: its {format_count(len(self.blueprint.fail_to_pass), 'test')}."
        self.report.record(CheckName.FAILS_BEFORE, summary, before.result.log)
        return FirstRuns(files, before, self.runner.run_after_fix(files))

    def check_stable(self, first: FirstRuns) -> Blueprint:
        log = self._require_passing_with_fix(CheckName.PASSES_AFTER)
        total = len(self.blueprint.fail_to_pass) + len(self.blueprint.pass_to_pass)
        self.report.record(CheckName.PASSES_AFTER, f"Passing with the fix: its {format_count(total, 'test')}.", log)
        for _ in range(STABILITY_RUNS - 1):
            self._require_failing_without_fix(CheckName.STABLE)
            self._require_passing_with_fix(CheckName.STABLE)
        self.report.record(CheckName.STABLE, f"{STABILITY_RUNS} runs before and {STABILITY_RUNS} after agree.")
        return self.blueprint

    def _require_failing_without_fix(self, check: CheckName) -> TestRun:
        run = self.runner.run_before_fix(self.blueprint.selection)
        if passing := sorted(run.passed().intersection(self.blueprint.fail_to_pass)):
            summary = f"These should need the fix, and here they do not: {format_list(passing, 3)}."
            raise CheckFailed(check, summary, run.result.log)
        return run

    def _require_passing_with_fix(self, check: CheckName) -> str:
        """Grades the upstream fix, and returns the tests' log. Raises CheckFailed for `check` if the fix fails."""
        verdict = grader.grade_changes(self.runner.bench, self.blueprint, self.runner.fix)
        if verdict.outcome != Outcome.PASSED:
            tests = f" ({format_list(list(verdict.failed_tests), 3)})" if verdict.failed_tests else ""
            summary = f"The upstream fix fails here: {REASON_DESCRIPTIONS[verdict.reason]}{tests}."
            raise CheckFailed(check, summary, verdict.log)
        return verdict.log
