"""Validating a fork's task or an import: its own deciding tests are confirmed, and no others are chosen."""

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading import grader
from benchmarks.tasks.validation.checks import RUNS, Examination, Invalid
from fullbench.util.text import format_count, format_list
from sandboxes.workbench.base import TestRun


class Confirmation(Examination):
    def fails_before(self, selection: list[str]) -> tuple[TestRun, TestRun]:
        self._require_failing("fails_before", before := self.before(self.draft.selection))
        said = f"Failing without the fix: its {format_count(len(self.draft.fail_to_pass), 'test')}."
        self.findings.note("fails_before", said, before.result.log)
        return before, self.after(selection)

    def stable(self, own: list[str], first: tuple[TestRun, TestRun]) -> Blueprint:
        total = format_count(len(self.draft.fail_to_pass) + len(self.draft.pass_to_pass), "test")
        log = self._require_passing("passes_after")
        self.findings.note("passes_after", f"Passing with the fix: its {total}.", log)
        for _ in range(RUNS - 1):
            self._require_failing("stable", self.before(self.draft.selection))
            self._require_passing("stable")
        self.findings.note("stable", f"{RUNS} runs before and {RUNS} after agree.")
        return self.draft

    def _require_failing(self, check: str, run: TestRun) -> None:
        if passing := sorted(run.passed().intersection(self.draft.fail_to_pass)):
            raise Invalid(
                check, f"These should need the fix, and here they do not: {format_list(passing, 3)}.", run.result.log
            )

    def _require_passing(self, check: str) -> str:
        verdict = grader.grade_changes(self.bench, self.draft, self.fix)
        if verdict.outcome != "passed":
            which = f" ({format_list(list(verdict.failed_tests), 3)})" if verdict.failed_tests else ""
            raise Invalid(
                check, f"The upstream fix fails here: {grader.REASON_DESCRIPTIONS[verdict.reason]}{which}.", verdict.log
            )
        return verdict.log
