"""Sums up what an evaluation's try did, by rules and with no model: why it failed, its footprint, and its test runs."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from benchmarks.runs.models import Try
from benchmarks.runs.results.attempt_records import parse_turns
from benchmarks.runs.results.summaries import Cause, TrySummary
from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading import grader
from benchmarks.tasks.grading.grader import REASON_BY_LIMIT, FailureReason, Outcome, Verdict
from fullbench.host import storage
from sandboxes.conversations.transcripts import Turn, TurnKind
from sandboxes.workbench.base import Workbench

_TEST_RUNNERS = r"pytest|tox|nox|jest|vitest|mocha|ava|rspec|phpunit|ctest|kunit\.py"
_BUILD_TOOLS = r"npm|pnpm|yarn|bun|go|cargo|make|mvnw?|gradlew?|dotnet|manage\.py"
_TEST_SUBCOMMANDS = rf"(?:{_BUILD_TOOLS})(?: [^\s;&|]+){{0,6}}? (?:test|check|verify|nextest)"
# A runner counts where a command starts, or after a program that starts another.
_COMMAND_START = r"""(?:^|[;&|("'`]|\b(?:npx|run|exec|timeout \w+|python[\d.]*(?: -m)?|\w+=\S*) ) *(?:[\w./-]*/)?"""
_TEST_COMMAND = re.compile(
    rf"(?m){_COMMAND_START}(?:{_TEST_RUNNERS}|unittest|node --test|{_TEST_SUBCOMMANDS})(?![\w./=-])"
)
_SHELL_TOOL = re.compile(r"(?i)bash|shell|terminal|exec|command|^run$")
_MAX_LINE_CHARACTERS = 500


class _Footprint(NamedTuple):
    files: set[bytes]
    lines: int


def save_summary(try_: Try, bench: Workbench, blueprint: Blueprint, verdict: Verdict) -> None:
    """Adds to a graded try's summary, which already says what it used of its context."""
    reference = _measure(grader.reference_patch(bench, blueprint))
    patch = _measure(storage.get(try_.patch)) if try_.patch else None
    missed_the_reference = patch is not None and patch.files.isdisjoint(reference.files)
    summary = TrySummary.model_validate(try_.summary or {}).model_copy(
        update={
            "cause": find_cause(verdict, blueprint.fail_to_pass, bool(try_.stopped), missed_the_reference),
            "files": len(patch.files) if patch else None,
            "lines": patch.lines if patch else None,
            "reference_files": len(reference.files),
            "reference_lines": reference.lines,
            "test_runs": count_test_runs(parse_turns(try_.attempt, storage.get(try_.transcript))),
        }
    )
    Try.objects.filter(pk=try_.pk).update(summary=summary.as_json())


def find_cause(
    verdict: Verdict, fail_to_pass: Iterable[str], met_a_limit: bool, missed_the_reference: bool
) -> Cause | None:
    """Returns the first cause that applies to a failed try, or None for one that passed."""
    if verdict.outcome == Outcome.PASSED:
        return None
    new_tests, failed = set(fail_to_pass), set(verdict.failed_tests)
    has_run_tests = verdict.reason == FailureReason.TESTS_FAILED
    causes = {
        Cause.TAMPERED: verdict.reason == FailureReason.TAMPERED,
        Cause.MET_A_LIMIT: met_a_limit or verdict.reason in REASON_BY_LIMIT.values(),
        Cause.CHANGED_NOTHING: verdict.reason == FailureReason.EMPTY_PATCH,
        Cause.DID_NOT_BUILD: not has_run_tests,
        Cause.BROKE_OTHER_TESTS: failed - new_tests,
        Cause.PASSED_SOME: new_tests - failed,
        Cause.MISSED_THE_FILES: missed_the_reference,
    }
    return next((cause for cause, applies in causes.items() if applies), Cause.PASSED_NONE)


def count_test_runs(turns: Iterable[Turn]) -> int:
    """Returns how many of an agent's shell commands start a test runner that we know."""
    commands = (turn.text for turn in turns if turn.kind == TurnKind.TOOL_CALL and _SHELL_TOOL.search(turn.tool))
    return sum(any(_TEST_COMMAND.search(line[:_MAX_LINE_CHARACTERS]) for line in text.split("\n")) for text in commands)


def _measure(patch: bytes) -> _Footprint:
    """Returns a patch's files, and the number of lines that it adds or removes."""
    files = set()
    lines = 0
    for file_diff in re.split(rb"(?m)^diff --git ", patch)[1:]:
        files.add(file_diff.partition(b"\n")[0])
        lines += len(re.findall(rb"\n[-+]", file_diff.partition(b"\n@@ ")[2]))
    return _Footprint(files, lines)
