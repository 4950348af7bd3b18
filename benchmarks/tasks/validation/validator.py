"""Runs the checks on a task with one harness, and chooses its deciding tests. It stops at the first check to fail."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TypeVar

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading import grader, patch_input
from benchmarks.tasks.grading.grader import REASON_DESCRIPTIONS, FailureReason, Outcome
from benchmarks.tasks.preparation.task_preparer import PreparedTask
from benchmarks.tasks.validation import explanations, fix_copies, mutants, parallel_runs
from benchmarks.tasks.validation.checks import (
    CheckFailed,
    CheckName,
    CheckResult,
    ValidationReport,
    environment_failure,
)
from benchmarks.tasks.validation.deciding_tests import DecidingTests, choose_deciding_tests
from benchmarks.tasks.validation.mutant_grader import MutantGrader
from benchmarks.tasks.validation.parent_tests import ParentTests
from benchmarks.tasks.validation.strength import MAX_PARTS_LEFT_OUT
from benchmarks.tasks.validation.valid_runs import FirstRuns, ValidRuns
from fullbench.util.text import format_count, format_list, likely_cause, tail
from mining.dates import today
from sandboxes.builds import environments
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import ReportFormat, Screening, path_matcher
from sandboxes.protocol import StopReason
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import DROPPED_PACKAGES_FILE, FallbackCause
from sandboxes.workbench.base import TestRun
from sandboxes.workbench.compile_cache import CompileCache
from sandboxes.workbench.kernel import TestsDoNotBuild
from sandboxes.workbench.reports import file_of

T = TypeVar("T")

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
        self.bench = replace(task.bench, compile_cache=CompileCache())
        self.blueprint = task.blueprint
        self.report = ValidationReport()
        self._on_check = on_check
        self._is_strict = is_strict
        self._parent_tests = ParentTests(task)
        # The files in which a test that does not compile counts as failing, even if it passed on the parent.
        self._rewritten_files: Sequence[str] = ()
        # The whole suite did not end in time, so fewer tests guard against regressions.
        self._is_suite_too_slow = False
        reference = grader.reference_patch(self.bench, self.blueprint)
        self.fix = patch_input.read_changes(self.bench, self.blueprint, reference).kept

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
            raise CheckFailed(CheckName.BUILDS, summary, str(error), FallbackCause.FIX_FAILS) from error
        self._on_check(CheckName.REJECTS_BROKEN)
        grading = MutantGrader(self.bench, blueprint, first.files, first.after, self.run_all)
        self._check_rejects_broken(grading)
        seconds = time.monotonic() - started
        self.report.runs = ValidRuns(
            self.task, blueprint, first, grading, self.run_all, seconds, self._is_suite_too_slow
        )
        return blueprint

    def run_before_fix(self, files: Sequence[str]) -> TestRun:
        """Runs test files, or the whole suite if none are given, on the base tree."""
        run = self.bench.run_tests((), self.blueprint.hidden, files)
        return self._only_hidden_tests(self._parent_tests.credit_passes(run, self._rewritten_files))

    def run_after_fix(self, files: Sequence[str], seconds: int = 0) -> TestRun:
        """Runs test files, or the whole suite if none are given, with the upstream fix."""
        return self._only_hidden_tests(self.bench.run_tests(self.fix, self.blueprint.hidden, files, seconds))

    def run_all(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """Makes calls that each run tests, at the same time where that is possible, and returns their results."""
        # A large build uses every core by itself.
        return [call() for call in calls] if self.task.recipe.is_large else parallel_runs.run_all(calls)

    def _start_before_fix(self, files: Sequence[str]) -> AbstractContextManager[Callable[[], TestRun]]:
        """Opens a block in which a run without the fix may already be under way. It yields a function that gets it."""
        run = partial(self.run_before_fix, files)
        return nullcontext(run) if self.task.recipe.is_large else parallel_runs.start_early(run)

    def _only_hidden_tests(self, run: TestRun) -> TestRun:
        """Returns a test run's results for the tests in protected files only.

        A patch could edit any other test, such as a doctest, so such a test cannot judge the patch.
        """
        if self.blueprint.harness.report == ReportFormat.JUNIT:
            # A JUnit report does not say which file a test is in.
            return run
        if self.task.recipe.has_inline_tests:
            # The runner puts upstream's tests in place of a patch's own, wherever they are.
            return run
        hidden_files = set(filter(path_matcher(self.blueprint.harness.protected), set(map(file_of, run.statuses))))
        statuses = {test: status for test, status in run.statuses.items() if file_of(test) in hidden_files}
        return replace(run, statuses=statuses)

    def _check_builds(self) -> None:
        environment = self.blueprint.harness.environment
        set_ups: list[Callable[[], None]] = [self.bench.prepare]
        try:
            if "*" in self.blueprint.harness.set_up_inputs and not self.task.recipe.is_large:
                # The set-up builds the whole project, and both trees can be built as soon as the environment is.
                environments.environment_layers(environment)
                set_ups.append(partial(self.bench.prepare_patched, self.fix))
            self.run_all(set_ups)
        except BuildFailed as error:
            raise environment_failure(error) from error
        tools = ", ".join(environment.toolchains) or f"the {environment.image_definition.name} image"
        summary = f"The environment builds, on {tools}."
        if dropped := environment.lock.get(DROPPED_PACKAGES_FILE):
            summary += f" It lacks what could not be fetched: {dropped}."
        if self.task.left_out:
            summary += f" {explanations.describe_left_out(self.task.left_out)}"
        self.report.record(CheckName.BUILDS, summary)

    def check_fails_before(self, files: list[str]) -> FirstRuns:
        """Checks that some test in the commit's test `files` fails without the upstream fix and passes with it.

        It runs the files once each way, records the check in the report, and returns both test runs. Raises CheckFailed
        if no test does so, or if the validator is strict and one of the files has only failures with the fix.
        """
        with self._start_before_fix(files) as get_before:
            after = self.run_after_fix(files)
            self._require_passes(after)
            before = get_before()
        fail_to_pass = choose_deciding_tests([before.statuses], [after.statuses], today()).fail_to_pass
        if not fail_to_pass and self.task.recipe.compiles_tests and "failed" in before.statuses.values():
            # The commit may add no test, and only rewrite old ones so that they need the fix in order to compile.
            self._rewritten_files = self.task.test_files
            before = self.run_before_fix(files)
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
        broken_files = files_with_failures.intersection(self.task.test_files) - _files_with_passes(after)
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
        selection, before, after = self._choose_selection(first)
        if selection == first.files:
            before, after = [first.before], [first.after]
        calls_after = [partial(self.run_after_fix, selection)] * (STABILITY_RUNS - len(after))
        calls_before = [partial(self.run_before_fix, selection)] * (STABILITY_RUNS - len(before))
        runs = self.run_all([*calls_after, *calls_before])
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
                "selection": tuple(selection),
                "fail_to_pass": deciding.fail_to_pass,
                "pass_to_pass": deciding.pass_to_pass,
            }
        )
        self._check_passes_after(blueprint, new_after)
        return blueprint

    def _choose_selection(self, first: FirstRuns) -> tuple[list[str], list[TestRun], list[TestRun]]:
        """Returns the test files that grading will run, and any runs of them made so far, without and with the fix.

        It chooses the largest set that finishes within the recipe's time limit: the whole suite, or else the test files
        related to the commit, or else only the commit's test files.
        """
        if not first.files:
            return sorted(_files_with_passes(first.after)), [], []
        task = self.task
        max_seconds = task.recipe.max_suite_seconds
        whole_suite: list[str] = []
        related = task.recipe.tests_for(task.project, [*task.test_files, *task.code_files])
        if first.after.result.seconds >= max_seconds:
            self._is_suite_too_slow = True
            return first.files, [], []
        for files in (whole_suite, related):
            if files == first.files:
                continue
            with self._start_before_fix(files) as get_before:
                run = self.run_after_fix(files, max_seconds)
                self._is_suite_too_slow |= run.result.stopped == StopReason.TIME
                passing_files = _files_with_passes(run)
                if not passing_files or run.result.stopped:
                    continue
                selection = sorted(passing_files.union(first.files))
                if selection == first.files or not passing_files.issuperset(first.files):
                    return selection, [], []
                return selection, [get_before()], [run]
        return first.files, [], []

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
        extra_runs = self.run_all([partial(self.run_after_fix, sorted(suspect_files.union(first.files)))] * run_count)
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
        fixed_paths = {change.path for change in self.fix}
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


def _files_with_passes(run: TestRun) -> set[str]:
    return set(map(file_of, run.passed()))
