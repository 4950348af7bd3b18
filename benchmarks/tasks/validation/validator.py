"""Runs the checks on a task with one harness, and chooses its deciding tests. It stops at the first check to fail."""

import math
import time
from collections.abc import Callable
from functools import partial

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading import grader
from benchmarks.tasks.grading.grader import REASON_DESCRIPTIONS, FailureReason, Outcome
from benchmarks.tasks.preparation.task_preparer import PreparedTask
from benchmarks.tasks.validation import explanations, fix_copies, mutants
from benchmarks.tasks.validation.checks import (
    CheckFailed,
    CheckName,
    CheckResult,
    ValidationReport,
    environment_failure,
)
from benchmarks.tasks.validation.deciding_tests import DecidingTests, choose_deciding_tests
from benchmarks.tasks.validation.mutant_grader import MutantGrader
from benchmarks.tasks.validation.selection import choose_selection, files_with_passes
from benchmarks.tasks.validation.strength import MAX_PARTS_LEFT_OUT
from benchmarks.tasks.validation.task_runner import TaskRunner
from benchmarks.tasks.validation.valid_runs import FirstRuns, ValidRuns
from fullbench.util.text import format_count, format_list, likely_cause, one_line, tail
from mining.dates import today
from sandboxes.builds import environments
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Screening
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import DROPPED_PACKAGES_FILE, FallbackCause
from sandboxes.workbench.base import TestRun
from sandboxes.workbench.kernel import TestsDoNotBuild
from sandboxes.workbench.reports import file_of

# The tests are run this many times before the fix, and as many after.
STABILITY_RUNS = 3

# The commit's own tests get up to this many more runs, as long as they all fit in this time.
_MAX_EXTRA_RUNS = 4
_EXTRA_RUNS_SECONDS = 4
# A task's time limit is at least this many times its slowest run.
_TIME_LIMIT_FACTOR = 4


class Validator:
    """One validation of a prepared task. `on_check` is called with each check's name as the check starts.

    A strict validator fails a task if nothing passes in one of the commit's test files, so that other harnesses are
    tried.
    """

    def __init__(self, task: PreparedTask, on_check: Callable[[CheckName], object], is_strict: bool = True) -> None:
        self.task = task
        self.blueprint = task.blueprint
        self.runner = TaskRunner(task)
        self.report = ValidationReport()
        self._on_check = on_check
        self._is_strict = is_strict
        # The whole suite did not end in time, so fewer tests guard against regressions.
        self._is_suite_too_slow = False

    def validate(self) -> ValidationReport:
        """Runs the checks, and returns their report, which has a blueprint if the task is valid."""
        try:
            self.report.blueprint = self._run_checks()
        except CheckFailed as failure:
            self.report.record_failure(failure)
        return self.report

    def _run_checks(self) -> Blueprint:
        self._on_check(CheckName.BUILDS)
        self._check_builds()
        started = time.monotonic()
        try:
            # The commit's own tests go first, since most invalid tasks show it there, and quickly.
            commit_tests = self.task.recipe.tests_for(self.task.project, self.task.test_files)
            self._on_check(CheckName.FAILS_BEFORE)
            first = self.check_fails_before(commit_tests)
            self._on_check(CheckName.SEALED)
            self._check_sealed()
            self._on_check(CheckName.STABLE)
            blueprint = self.check_stable(first)
        except TestsDoNotBuild as error:
            summary = f"The tests do not compile without the fix: {likely_cause(str(error))}"
            raise CheckFailed(CheckName.FAILS_BEFORE, summary, str(error)) from error
        except BuildFailed as error:
            summary = f"The project does not build with its fix. {likely_cause(str(error))}"
            raise CheckFailed(CheckName.BUILDS, summary, str(error), FallbackCause.SET_UP_FAILS) from error
        self._on_check(CheckName.REJECTS_BROKEN)
        grading = MutantGrader(self.runner, blueprint, first.files, first.after)
        self._check_rejects_broken(grading)
        seconds = time.monotonic() - started
        self.report.runs = ValidRuns(
            self.task, blueprint, first, grading, self.runner.run_all, seconds, self._is_suite_too_slow
        )
        return blueprint

    def _check_builds(self) -> None:
        environment = self.blueprint.harness.environment
        set_ups: list[Callable[[], None]] = [self.runner.bench.prepare]
        try:
            if "*" in self.blueprint.harness.set_up_inputs and not self.task.recipe.is_large:
                # The set-up builds the whole project, and both trees can be built as soon as the environment is.
                environments.environment_layers(environment)
                set_ups.append(partial(self.runner.bench.prepare_patched, self.runner.fix))
            self.runner.run_all(set_ups)
        except BuildFailed as error:
            raise environment_failure(error) from error
        tools = ", ".join(environment.toolchains) or f"the {environment.image_definition.name} image"
        summary = f"The environment builds, on {tools}."
        if dropped := environment.lock.get(DROPPED_PACKAGES_FILE):
            summary += f" It lacks what could not be fetched: {dropped}."
        if self.task.left_out:
            summary += f" {explanations.describe_left_out(self.task.left_out)}"
        if advice := self.blueprint.harness.advice:
            summary += f' Agents are told: "{one_line(advice)}"'
        self.report.record(CheckName.BUILDS, summary)

    def check_fails_before(self, files: list[str]) -> FirstRuns:
        """Checks that some test in the commit's test `files` fails without the upstream fix and passes with it.

        It runs the files once each way, records the check in the report, and returns both test runs. Raises CheckFailed
        if no test does so, or if the validator is strict and one of the files has only failures with the fix.
        """
        with self.runner.start_before_fix(files) as get_before:
            after = self.runner.run_after_fix(files)
            self._require_passes(after)
            before = get_before()
        fail_to_pass = choose_deciding_tests([before.statuses], [after.statuses], today()).fail_to_pass
        if not fail_to_pass and self.task.recipe.compiles_tests and "failed" in before.statuses.values():
            # The commit may add no test, and only rewrite old ones so that they need the fix in order to compile.
            self.runner.rewritten_files = self.task.test_files
            before = self.runner.run_before_fix(files)
            fail_to_pass = choose_deciding_tests([before.statuses], [after.statuses], today()).fail_to_pass
        if not fail_to_pass:
            raise explanations.nothing_fails(before, after, self.task.project, self.blueprint.harness)
        summary = f"Failing without the fix: {format_count(len(fail_to_pass), 'test')}."
        self.report.record(CheckName.FAILS_BEFORE, summary, before.result.log)
        return FirstRuns(files, before, after)

    def _require_passes(self, after: TestRun) -> None:
        """Raises CheckFailed if the first run with the fix shows that the commit's tests cannot work here."""
        if after.result.stopped or not after.passed():
            raise explanations.nothing_passes(after, self.task.project)
        files_with_failures = {file_of(test) for test, status in after.statuses.items() if status == "failed"}
        broken_files = files_with_failures.intersection(self.task.test_files) - files_with_passes(after)
        if self._is_strict and broken_files:
            self.report.may_pass_leniently = True
            summary = "A test file fails even with the fix."
            raise CheckFailed(CheckName.PASSES_AFTER, summary, after.result.log, FallbackCause.FIX_FAILS)

    def _check_sealed(self) -> None:
        if copies := fix_copies.find_copies(self.task):
            raise CheckFailed(CheckName.SEALED, f"The agent could read the fix in {format_list(copies, 3)}.")
        self.report.record(CheckName.SEALED, "Nothing that the agent can read holds the fix.")

    def check_stable(self, first: FirstRuns) -> Blueprint:
        """Runs the tests several times without and with the fix, and returns a blueprint with the deciding tests.

        Flaky tests are left out. The blueprint also gets the test files to run, a time limit and rules for detecting
        tampering that fit those test runs. The `stable` and `passes_after` checks are recorded in the report. Raises
        CheckFailed if no fail-to-pass test remains, or if the fix does not pass grading.
        """
        selection = choose_selection(self.runner, first)
        self._is_suite_too_slow = selection.is_suite_too_slow
        before, after = list(selection.before), list(selection.after)
        calls_after = [partial(self.runner.run_after_fix, selection.files)] * (STABILITY_RUNS - len(after))
        calls_before = [partial(self.runner.run_before_fix, selection.files)] * (STABILITY_RUNS - len(before))
        runs = self.runner.run_all([*calls_after, *calls_before])
        new_after = runs[: len(calls_after)]
        before += runs[len(calls_after) :]
        after += new_after

        deciding = self._choose_deciding_tests(first, before, after)
        self.report.flaky_tests = deciding.flaky
        flaky_log = "\n".join(deciding.flaky)
        if first.after.passed().isdisjoint(deciding.fail_to_pass):
            summary = "No test fails in every run before the fix and passes in every run after."
            raise CheckFailed(CheckName.STABLE, summary, flaky_log)
        exceptions = f", but for {format_count(len(deciding.flaky), 'test')}, now dropped" if deciding.flaky else ""
        summary = f"{STABILITY_RUNS} runs before and {STABILITY_RUNS} after agree{exceptions}."
        self.report.record(CheckName.STABLE, summary, tail(flaky_log))

        harness_updates = {
            "test_seconds": self._time_limit(after),
            "screening": self._screening_rules([first.before, *before], [first.after, *after]),
        }
        blueprint = self.blueprint.model_copy(
            update={
                "harness": self.blueprint.harness.model_copy(update=harness_updates),
                "selection": tuple(selection.files),
                "fail_to_pass": deciding.fail_to_pass,
                "pass_to_pass": deciding.pass_to_pass,
            }
        )
        self._check_passes_after(blueprint, new_after)
        return blueprint

    def _choose_deciding_tests(self, first: FirstRuns, before: list[TestRun], after: list[TestRun]) -> DecidingTests:
        """Runs some tests a few more times with the fix, and then chooses the deciding tests from all the results.

        The extra test runs catch more flaky tests: a test that passes half the time has one chance in eight of passing
        three runs.
        """

        def choose(partial_after: list[TestRun]) -> DecidingTests:
            # A run of fewer files speaks only for the tests that it ran, so a full run fills in the rest.
            return choose_deciding_tests(
                [*(run.statuses for run in before), {**before[0].statuses, **first.before.statuses}],
                [*(run.statuses for run in after), *({**after[0].statuses, **run.statuses} for run in partial_after)],
                today(),
            )

        # A test outside the commit's files that seems to have been fixed by it is more likely flaky.
        outside = (test for test in choose([first.after]).fail_to_pass if test not in first.after.statuses)
        suspect_files = {file_of(test) for test in outside if test in before[0].statuses}
        affordable_runs = int(_EXTRA_RUNS_SECONDS / (first.after.build_seconds + first.after.result.seconds))
        run_count = _MAX_EXTRA_RUNS if suspect_files else min(_MAX_EXTRA_RUNS, affordable_runs)
        files = sorted(suspect_files.union(first.files))
        extra_runs = self.runner.run_all([partial(self.runner.run_after_fix, files)] * run_count)
        return choose([first.after, *extra_runs])

    def _time_limit(self, runs: list[TestRun]) -> int:
        """Returns the time limit in seconds for running the task's tests during grading.

        It is the harness's limit, or four times the slowest of `runs` rounded up to whole minutes if that is longer.
        """
        slowest = max(run.result.seconds for run in runs)
        return max(self.blueprint.harness.test_seconds, 60 * math.ceil(slowest * _TIME_LIMIT_FACTOR / 60))

    def _screening_rules(self, before: list[TestRun], after: list[TestRun]) -> Screening | None:
        """Returns the task's rules for detecting tampering, or None if its harness has no such rules.

        The rules are relaxed so that a patch is not blamed for signs of tampering that validation's own test runs
        showed, on the base tree or with the upstream fix.
        """
        rules = self.blueprint.harness.screening
        if not rules:
            return None
        findings_before = {finding for run in before for finding in run.findings}
        findings_after = {finding for run in after for finding in run.findings}
        fixed_paths = {change.path for change in self.runner.fix}
        allowed_kinds = set(rules.allowed_kinds)
        for finding in findings_after - findings_before:
            # A class that the tests could not load before the fix is not the fix's doing, if its file had it already.
            class_name = finding.construct.rpartition(".")[2]
            if finding.path in fixed_paths and class_name not in read_text(self.task.project.before, finding.path):
                allowed_kinds.add(finding.kind)
        usual_findings = {finding.key for finding in findings_before | findings_after}
        return rules.model_copy(
            update={"allowed_kinds": tuple(sorted(allowed_kinds)), "usual_findings": tuple(sorted(usual_findings))}
        )

    def _check_passes_after(self, blueprint: Blueprint, runs: list[TestRun]) -> None:
        """Raises CheckFailed unless each of these test runs with the upstream fix passes grading under `blueprint`.

        If they all pass, it records the `passes_after` check in the validation's report.
        """
        for run in runs:
            verdict = grader.judge_run(blueprint, run)
            if verdict.reason == FailureReason.TAMPERED:
                raise explanations.canary_not_run(blueprint.harness, verdict.log)
            if verdict.outcome != Outcome.PASSED:
                summary = f"The upstream fix fails: {REASON_DESCRIPTIONS[verdict.reason]}."
                raise CheckFailed(CheckName.PASSES_AFTER, summary, verdict.log)
        total = len(blueprint.fail_to_pass) + len(blueprint.pass_to_pass)
        summary = f"Passing with the fix: {format_count(total, 'test')}."
        if self._is_suite_too_slow:
            summary += f" The whole suite takes over {self.task.recipe.max_suite_seconds} s, so the rest is not run."
        self.report.record(CheckName.PASSES_AFTER, summary, runs[-1].result.log)

    def _check_rejects_broken(self, grading: MutantGrader) -> None:
        parts = mutants.with_a_part_left_out(self.task)
        grading.try_mutants(parts, MAX_PARTS_LEFT_OUT)
        if grading.caught and not any(grading.caught.values()) and (grading.unbuilt_count or next(parts, None)):
            # The part that matters may be one without which nothing builds, or one that was not reached.
            grading.try_mutants(mutants.with_a_wrong_line(self.task), MAX_PARTS_LEFT_OUT)
            if not any(grading.caught.values()):
                grading.try_mutants(mutants.with_the_other_parts_left_out(self.task, grading.caught), 1)
        caught = grading.caught
        if not caught:
            summary = "The fix has no part that can be left out."
            self.report.record(CheckName.REJECTS_BROKEN, summary, result=CheckResult.NOT_APPLICABLE)
            return
        strength = sum(caught.values())
        log = "\n".join(f"{'caught' if was_caught else 'missed'}: {name}" for name, was_caught in caught.items())
        if not strength:
            raise CheckFailed(CheckName.REJECTS_BROKEN, "The tests pass whichever part of the fix is left out.", log)
        self.report.record(CheckName.REJECTS_BROKEN, f"Broken fixes caught: {strength} of {len(caught)}.", log)
