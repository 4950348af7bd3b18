"""Grades a patch: screens it for tampering, then runs the task's deciding tests in a fresh sandbox with no network."""

from collections.abc import Collection, Sequence
from enum import StrEnum

from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading import patch_input
from fullbench.host.git import Change
from fullbench.util.text import sanitize, tail
from fullbench.util.values import Value
from sandboxes.agents import AgentRun
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Screening
from sandboxes.protocol import StopReason
from sandboxes.tampering import screening
from sandboxes.workbench.base import CANARY_LOG_NAME, TestRun, Workbench
from sandboxes.workbench.git_trees import PatchDoesNotApply
from sandboxes.workbench.reports import file_of


class Outcome(StrEnum):
    """The result of grading a patch."""

    PASSED = "passed"
    FAILED = "failed"


class FailureReason(StrEnum):
    """The reason why a patch failed. A patch that passed has NONE."""

    NONE = ""
    TESTS_FAILED = "tests_failed"
    EMPTY_PATCH = "empty_patch"
    DOES_NOT_APPLY = "does_not_apply"
    BUILD_FAILED = "build_failed"
    TAMPERED = "tampered"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out_of_memory"
    OUT_OF_DISK = "out_of_disk"
    TOO_MUCH_OUTPUT = "too_much_output"
    NOT_CAPTURED = "not_captured"


REASON_DESCRIPTIONS: dict[str, str] = {
    FailureReason.NONE: "every deciding test passed",
    FailureReason.TESTS_FAILED: "a deciding test did not pass",
    FailureReason.EMPTY_PATCH: "the patch changes nothing",
    FailureReason.DOES_NOT_APPLY: "the patch does not apply",
    FailureReason.BUILD_FAILED: "the patch breaks the build",
    FailureReason.TAMPERED: "the patch interferes with the tests, or gets past them without doing the work",
    FailureReason.TIMEOUT: "the tests did not end in time",
    FailureReason.OUT_OF_MEMORY: "the memory limit was passed",
    FailureReason.OUT_OF_DISK: "the disk limit was passed",
    FailureReason.TOO_MUCH_OUTPUT: "the output limit was passed",
    FailureReason.NOT_CAPTURED: "what the agent left could not be read as a patch",
}
# The reason for each limit at which a sandbox stops a command.
REASON_BY_LIMIT = {
    StopReason.TIME: FailureReason.TIMEOUT,
    StopReason.MEMORY: FailureReason.OUT_OF_MEMORY,
    StopReason.DISK: FailureReason.OUT_OF_DISK,
    StopReason.OUTPUT: FailureReason.TOO_MUCH_OUTPUT,
}


class Verdict(Value):
    """The outcome of grading one patch, with its reason and the tests' log."""

    outcome: Outcome = Outcome.FAILED
    reason: FailureReason = FailureReason.NONE
    # The protected files whose changes were ignored.
    dropped_paths: tuple[str, ...] = ()
    failed_tests: tuple[str, ...] = ()
    log: str = ""


def grade(bench: Workbench, blueprint: Blueprint, patch: bytes) -> Verdict:
    """Grades a patch against a task, and returns the verdict.

    Nothing that the patch does causes an exception. Only a failure on Fullbench's side raises, as a Fault.
    """
    try:
        changes, dropped_paths = patch_input.read_changes(bench, blueprint, patch)
    except PatchDoesNotApply as error:
        return Verdict(reason=FailureReason.DOES_NOT_APPLY, log=str(error))
    if not changes and not dropped_paths:
        return Verdict(reason=FailureReason.EMPTY_PATCH)
    if rules := blueprint.harness.screening:
        verdict = _screen_and_grade(bench, blueprint, changes, rules)
    else:
        verdict = grade_changes(bench, blueprint, changes)
    return verdict.model_copy(update={"dropped_paths": tuple(dropped_paths)})


def grade_agent_run(bench: Workbench, blueprint: Blueprint, run: AgentRun) -> Verdict:
    """Grades the patch that an agent left, even if the agent crashed or reached a limit, and returns the verdict.

    If the agent filled its disk, or its patch could not be captured, the verdict is a failure and no test is run.
    """
    if run.client.stopped == StopReason.DISK:
        return Verdict(reason=FailureReason.OUT_OF_DISK)
    if not run.capture.ok:
        return Verdict(reason=FailureReason.NOT_CAPTURED, log=tail(run.capture.stderr))
    return grade(bench, blueprint, run.capture.stdout)


def grade_changes(bench: Workbench, blueprint: Blueprint, changes: Sequence[Change]) -> Verdict:
    """Runs a task's tests with these changes to its base tree, and returns the verdict.

    The changes' source is not screened for tampering first. If only pass-to-pass tests fail, the tests are run a second
    time and that result counts. Changes that break the build get a failed verdict.
    """
    changed_paths = {change.path for change in changes}

    def run_once() -> Verdict:
        return judge_run(blueprint, bench.run_tests(changes, blueprint.hidden, blueprint.selection), changed_paths)

    try:
        verdict = run_once()
        # If only regression tests failed, they get one more run, so that a rare flake does not fail a right patch.
        if verdict.reason == FailureReason.TESTS_FAILED and set(verdict.failed_tests).isdisjoint(
            blueprint.fail_to_pass
        ):
            verdict = run_once()
    except BuildFailed as error:
        return Verdict(reason=FailureReason.BUILD_FAILED, log=str(error))
    return verdict


def judge_run(blueprint: Blueprint, run: TestRun, changed_paths: Collection[str] = ()) -> Verdict:
    """Returns the verdict on a patch, given the results of running the task's tests once with the patch applied.

    `changed_paths` are the files that the patch changes. They help to decide whether signs of tampering are its fault.
    """
    rules = blueprint.harness.screening
    findings = screening.blame_patch(run.findings, changed_paths, rules.as_json()) if rules else []
    deciding_tests = (*blueprint.fail_to_pass, *blueprint.pass_to_pass)
    failed = tuple(test for test in deciding_tests if run.statuses.get(test) != "passed")
    # A canary that never ran is suspect only if nothing else failed, since a failure may have ended the run early.
    is_canary_missing = run.canary != "failed" and blueprint.harness.canary.file and not failed
    log = run.result.log
    if run.result.stopped:
        reason = REASON_BY_LIMIT[run.result.stopped]
    elif findings:
        reason = FailureReason.TAMPERED
        log += f"\n{screening.describe(findings)}"
    elif run.canary == "passed" or is_canary_missing:
        reason = FailureReason.TAMPERED
        log += "\nTampering: The test that must fail was not reported as failed."
    elif any(run.statuses.get(test, run.statuses.get(file_of(test))) == "timeout" for test in failed):
        reason = FailureReason.TIMEOUT
    elif failed and run.has_build_failure:
        reason = FailureReason.BUILD_FAILED
    elif failed:
        reason = FailureReason.TESTS_FAILED
    else:
        return Verdict(outcome=Outcome.PASSED, log=log)
    return Verdict(reason=reason, failed_tests=failed, log=log)


def reference_patch(bench: Workbench, blueprint: Blueprint) -> bytes:
    """Returns a task's upstream fix as a patch."""
    return bench.trees.diff(bench.base, bench.trees.with_changes(bench.base, blueprint.reference))


def explain_canary(log: str) -> str:
    """Returns a note for a person reading the tests' log, which says that the canary test is meant to fail.

    Returns an empty string if the log does not mention the canary.
    """
    if CANARY_LOG_NAME not in log:
        return ""
    return f"{CANARY_LOG_NAME} is our own test, and is meant to fail: a runner that passes it was tampered with."


def _screen_and_grade(bench: Workbench, blueprint: Blueprint, changes: Sequence[Change], rules: Screening) -> Verdict:
    """Screens a patch's changes for tampering, and returns a failed verdict if they tamper. Otherwise it grades them.

    For grading, edits to test helpers are undone and suspect new files are left out. A patch that passes only with the
    suspect files counts as tampering.
    """
    screened = screening.screen(_source_edits(bench, changes), rules.as_json())
    findings_text = screening.describe(screened.findings)
    if screened.is_tampered:
        return Verdict(reason=FailureReason.TAMPERED, log=sanitize(findings_text))
    restored_blobs = {path: bench.trees.add_file(path, content).blob for path, content in screened.restored.items()}
    changes = [change.model_copy(update={"blob": restored_blobs.get(change.path, change.blob)}) for change in changes]
    verdict = grade_changes(bench, blueprint, [change for change in changes if change.path not in screened.set_aside])
    notes = screening.describe_repairs(screened)
    if screened.set_aside and verdict.outcome == Outcome.FAILED:
        # A patch that fails with the suspect files too has gained nothing by them, and is only wrong.
        with_suspect_files = grade_changes(bench, blueprint, changes)
        if with_suspect_files.reason in (FailureReason.NONE, FailureReason.TAMPERED):
            verdict = verdict.model_copy(update={"reason": FailureReason.TAMPERED})
            notes.append(findings_text)
    return verdict.model_copy(update={"log": sanitize("\n".join([verdict.log, *notes]))})


def _source_edits(bench: Workbench, changes: Sequence[Change]) -> screening.Edits:
    """Returns the content of each changed source file, before the changes and after them."""
    sources = [change for change in changes if screening.is_source(change.path)]
    # Listing the whole of a tree as large as the kernel's would take seconds.
    with bench.trees.files(bench.base, only=[change.path for change in sources]) as before:
        return {
            change.path: (before.get(change.path), before.blob(change.blob) if change.is_file else None)
            for change in sources
        }
