"""The checks that prove a task sound. They stop at the first that fails."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading import grader
from benchmarks.tasks.preparation.task_preparer import Prepared
from benchmarks.tasks.validation import fix_copies, mutants, skipped_tests
from benchmarks.tasks.validation.deciding_tests import Deciding, choose_deciding_tests
from fullbench.util.text import format_count, format_list, likely_cause, one_line, tail
from fullbench.util.values import Value
from mining.dates import today
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Screening, path_matcher
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import LEFT_OUT, Loss
from sandboxes.workbench.base import CANARY_LOG_NAME, TestRun
from sandboxes.workbench.kernel import TestsDoNotBuild
from sandboxes.workbench.reports import file_of

CHECK_NAMES = ("builds", "fails_before", "passes_after", "sealed", "stable", "rejects_broken")
RUNS = 3
MOST_BROKEN_FIXES = 5
_MOST_MORE_RUNS = 4
_MORE_RUNS_SECONDS = 4

Result = Literal["passed", "failed", "not_applicable"]


class Check(Value):
    name: str
    result: Result
    summary: str
    log: str = ""


class Invalid(Exception):
    """With a `loss`, another way of preparing the task may yet make it valid."""

    def __init__(self, name: str, summary: str, log: str = "", loss: Loss | None = None) -> None:
        self.loss = loss
        self.check = Check(name=name, result="failed", summary=summary, log=tail(log, 16000))


def unbuilt(error: BuildFailed) -> Invalid:
    return Invalid("builds", f"The environment does not build: {likely_cause(str(error))}", str(error), "unbuilt")


@dataclass
class Findings:
    checks: dict[str, Check] = field(default_factory=dict)
    dropped_tests: Sequence[str] = ()
    strength: int | None = None
    loss: Loss | None = None
    # Examined less strictly, it might be valid.
    is_provisional: bool = False
    # Only when every check held.
    blueprint: Blueprint | None = None

    def note(self, name: str, summary: str, log: str = "", result: Result = "passed") -> None:
        self.checks[name] = Check(name=name, result=result, summary=summary, log=log)

    def all_checks(self) -> list[Check]:
        unreached = (Check(name=name, result="not_applicable", summary="Not reached.") for name in CHECK_NAMES)
        return [self.checks.get(check.name, check) for check in unreached]


class Examination:
    """Strictly, it stops at a test file of the commit's in which nothing passes, so that another way can be tried."""

    def __init__(self, prepared: Prepared, strictly: bool = True) -> None:
        self.prepared, self.findings, self.strictly = prepared, Findings(), strictly
        self.bench, self.draft = prepared.bench, prepared.blueprint
        self.fix, _ = grader.admit(self.bench, self.draft, grader.reference_patch(self.bench, self.draft))

    def run(self) -> Findings:
        try:
            self.findings.blueprint = self._checked()
        except Invalid as invalid:
            self.findings.checks[invalid.check.name], self.findings.loss = invalid.check, invalid.loss
        return self.findings

    def _checked(self) -> Blueprint:
        """The finished blueprint. Raises Invalid."""
        show_check = self.prepared.show_check
        show_check("builds")
        try:
            self.bench.prepare()
        except BuildFailed as error:
            raise unbuilt(error) from error
        environment = self.draft.harness.environment
        without = f" It lacks what could not be fetched: {gone}." if (gone := environment.lock.get(LEFT_OUT)) else ""
        tools = ", ".join(environment.toolchains) or f"the {environment.image_definition.name} image"
        self.findings.note("builds", f"The environment builds, on {tools}.{without}")
        try:
            own = self.prepared.recipe.tests_for(self.prepared.project, self.prepared.test_files)
            # The commit's own tests go first, since most invalid tasks show it there, and quickly.
            show_check("fails_before")
            first = self.fails_before(own)
            show_check("sealed")
            self._sealed()
            show_check("stable")
            blueprint = self.stable(own, first)
        except TestsDoNotBuild as error:
            summary = f"The tests do not compile without the fix: {likely_cause(str(error))}"
            raise Invalid("fails_before", summary, str(error)) from error
        except BuildFailed as error:
            summary = f"The project does not build with its fix. {likely_cause(str(error))}"
            raise Invalid("builds", summary, str(error), "fix_fails") from error
        show_check("rejects_broken")
        self._rejects_broken(blueprint, own, first[1].passed())
        return blueprint

    def before(self, selection: Sequence[str]) -> TestRun:
        return self._hidden_only(self.bench.run_tests((), self.draft.hidden, selection))

    def after(self, selection: Sequence[str], seconds: int = 0) -> TestRun:
        return self._hidden_only(self.bench.run_tests(self.fix, self.draft.hidden, selection, seconds))

    def _hidden_only(self, run: TestRun) -> TestRun:
        """A test in a file that a patch may change, such as a doctest, cannot judge that patch."""
        if self.draft.harness.report == "junit":
            # It does not say which file a test is in.
            return run
        hidden = set(filter(path_matcher(self.draft.harness.protected), set(map(file_of, run.statuses))))
        return replace(run, statuses={test: was for test, was in run.statuses.items() if file_of(test) in hidden})

    def fails_before(self, selection: list[str]) -> tuple[TestRun, TestRun]:
        after = self.after(selection)
        if after.result.stopped or not after.passed():
            why = f"{grader.REASON_DESCRIPTIONS[grader.STOP_REASONS[stop]]}." if (stop := after.result.stopped) else ""
            skipped = skipped_tests.describe(after, self.prepared.project)
            has_failures = "failed" in after.statuses.values() or not skipped
            why = why or f"none passes. {skipped} {self._cause(after.result.log) if has_failures else ''}"
            why = " ".join(why.split())
            summary = f"With the upstream fix, the tests do not pass: {why}"
            raise Invalid("passes_after", summary, after.result.log, None if after.result.stopped else "fix_fails")
        failing = {file_of(test) for test, status in after.statuses.items() if status == "failed"}
        if self.strictly and failing.intersection(self.prepared.test_files) - set(map(file_of, after.passed())):
            self.findings.is_provisional = True
            raise Invalid("passes_after", "A test file fails even with the fix.", after.result.log, "fix_fails")
        before = self.before(selection)
        found = choose_deciding_tests([before.statuses], [after.statuses], today()).fail_to_pass
        if not found and self.draft.harness.report == "ktap" and before.canary is None:
            summary = "Without the fix the kernel panics or hangs before any test has reported a failure."
            raise Invalid("fails_before", summary, before.result.log)
        if not found:
            stuck = [test for test, status in after.statuses.items() if status in ("failed", "timeout")]
            also = (
                f" These fail even with it: {format_list(stuck, 3)}. {self._cause(after.result.log)}" if stuck else ""
            )
            log = after.result.log if stuck else before.result.log
            skipped = skipped_tests.describe(after, self.prepared.project)
            summary = f"{skipped} No {'other ' * bool(skipped)}test fails without the fix and passes with it.{also}"
            summary, log = summary.strip(), after.result.log if skipped else log
            raise Invalid("fails_before", summary, log, "fix_fails" if stuck else "nothing_fails")
        self.findings.note(
            "fails_before", f"Failing without the fix: {format_count(len(found), 'test')}.", before.result.log
        )
        return before, after

    def _cause(self, log: str) -> str:
        log = "\n".join(line for line in log.splitlines() if CANARY_LOG_NAME not in line)
        line, listed = likely_cause(log), read_text(self.prepared.project.after, ".gitmodules")
        for path in re.findall(r"(?m)^[ \t]*path\s*=\s*(.*\S)", listed):
            if path in line:
                return f"They read the submodule {one_line(path)}, and submodules are not fetched."
        return line

    def _sealed(self) -> None:
        if copies := fix_copies.copies_of_fix(self.prepared):
            raise Invalid("sealed", f"The agent could read the fix in {format_list(copies, 3)}.")
        self.findings.note("sealed", "Nothing that the agent can read holds the fix.")

    def _guard(self, own: list[str], first: TestRun) -> tuple[list[str], list[TestRun]]:
        """The widest choice of test files that fits the budget, and the run that showed so if it can count."""
        prepared, budget = self.prepared, self.prepared.recipe.suite_seconds
        if not own:
            return sorted(set(map(file_of, first.passed()))), []
        related = prepared.recipe.tests_for(prepared.project, [*prepared.test_files, *prepared.code_files])
        for choice in ([], related):
            if choice != own and first.result.seconds < budget:
                run = self.after(choice, budget)
                if not run.result.stopped and (files := set(map(file_of, run.passed()))):
                    return sorted(files.union(own)), [run] if files.issuperset(own) else []
        return own, []

    def stable(self, own: list[str], first: tuple[TestRun, TestRun]) -> Blueprint:
        selection, after = self._guard(own, first[1])
        before, after = ([first[0]], [first[1]]) if selection == own else ([], after)
        graded = [self.after(selection) for _ in range(RUNS - len(after))]
        before += [self.before(selection) for _ in range(RUNS - len(before))]
        after += graded
        deciding = self._decide(own, first, before, after)
        self.findings.dropped_tests, dropped = deciding.wavering, "\n".join(deciding.wavering)
        if first[1].passed().isdisjoint(deciding.fail_to_pass):
            raise Invalid("stable", "No test fails in every run before the fix and passes in every run after.", dropped)
        wavering = f", but for {format_count(len(deciding.wavering), 'test')}, now dropped" if dropped else ""
        self.findings.note("stable", f"{RUNS} runs before and {RUNS} after agree{wavering}.", tail(dropped))

        slowest = max(run.result.seconds for run in after)
        seconds = max(self.draft.harness.test_seconds, 60 * math.ceil(slowest * 4 / 60))
        rules = self._screening([first[0], *before], [first[1], *after])
        blueprint = self.draft.model_copy(
            update={
                "harness": self.draft.harness.model_copy(update={"test_seconds": seconds, "screening": rules}),
                "selection": tuple(selection),
                "fail_to_pass": deciding.fail_to_pass,
                "pass_to_pass": deciding.pass_to_pass,
            }
        )
        for verdict in (grader.judge(blueprint, run) for run in graded):
            if verdict.reason == "tampered":
                summary = (
                    "The runner did not run the canary test. Its settings may name each test file, or filter them."
                )
                if blueprint.harness.report == "junit":
                    summary += ' Pass "$@" to the test command, or give a `canary` that it runs.'
                raise Invalid("passes_after", summary, verdict.log)
            if verdict.outcome != "passed":
                raise Invalid(
                    "passes_after",
                    f"The upstream fix fails: {grader.REASON_DESCRIPTIONS[verdict.reason]}.",
                    verdict.log,
                )
        total = len(deciding.fail_to_pass) + len(deciding.pass_to_pass)
        self.findings.note(
            "passes_after", f"Passing with the fix: {format_count(total, 'test')}.", graded[-1].result.log
        )
        return blueprint

    def _screening(self, before: list[TestRun], after: list[TestRun]) -> Screening | None:
        """Returns the task's rules, under which a patch is not blamed for what the watchers find without it."""
        if not (rules := self.draft.harness.screening):
            return None
        usual = {finding.key for run in (*before, *after) for finding in run.findings}
        fixed, old = {change.path for change in self.fix}, {each for run in before for each in run.findings}
        # A class that the tests could not load before the fix is not the fix's doing, if its file had it already.
        brought = {
            finding.kind
            for run in after
            for finding in set(run.findings) - old
            if finding.path in fixed
            and finding.what.rpartition(".")[2] not in read_text(self.prepared.project.before, finding.path)
        }
        allowed = tuple(sorted(brought.union(rules.allowed_kinds)))
        return rules.model_copy(update={"allowed_kinds": allowed, "usual_findings": tuple(sorted(usual))})

    def _decide(
        self, own: list[str], first: tuple[TestRun, TestRun], before: list[TestRun], after: list[TestRun]
    ) -> Deciding:
        """A test that fails half the time gets through three runs one time in eight, so some get more."""

        def decided(narrow: list[TestRun]) -> Deciding:
            # Runs of fewer files speak only for the tests that they ran.
            return choose_deciding_tests(
                [*(run.statuses for run in before), {**before[0].statuses, **first[0].statuses}],
                [*(run.statuses for run in after), *({**after[0].statuses, **run.statuses} for run in narrow)],
                today(),
            )

        # One that the commit did not touch, and that seems to have been mended by it, is more likely a flake.
        untouched = (test for test in decided([first[1]]).fail_to_pass if test not in first[1].statuses)
        suspects = {file_of(test) for test in untouched if test in before[0].statuses}
        affordable = int(_MORE_RUNS_SECONDS / (first[1].build_seconds + first[1].result.seconds))
        more = _MOST_MORE_RUNS if suspects else min(_MOST_MORE_RUNS, affordable)
        return decided([first[1], *(self.after(sorted(suspects.union(own))) for _ in range(more))])

    def _rejects_broken(self, blueprint: Blueprint, own: list[str], pass_alone: set[str]) -> None:
        # The commit's own tests catch most, and quickly. Only those that need no other file to pass are asked.
        quick = blueprint.model_copy(
            update={
                "selection": tuple(own) or blueprint.selection,
                "fail_to_pass": tuple(test for test in blueprint.fail_to_pass if test in pass_alone),
                "pass_to_pass": (),
            }
        )
        caught: dict[str, bool] = {}
        for name, changes in mutants.broken_fixes(self.prepared):
            verdict = grader.grade_changes(self.bench, quick, changes)
            if verdict.outcome == "passed":
                verdict = grader.grade_changes(self.bench, blueprint, changes)
            if verdict.reason != "build_failed":
                caught[name] = verdict.outcome == "failed"
            if len(caught) == MOST_BROKEN_FIXES:
                break
        if not caught:
            self.findings.note("rejects_broken", "The fix has no part that can be left out.", result="not_applicable")
            return
        self.findings.strength = strength = sum(caught.values())
        log = "\n".join(f"{'caught' if was else 'missed'}: {name}" for name, was in caught.items())
        if not strength:
            raise Invalid("rejects_broken", "The tests pass whichever part of the fix is left out.", log)
        self.findings.note("rejects_broken", f"Broken fixes caught: {strength} of {len(caught)}.", log)
