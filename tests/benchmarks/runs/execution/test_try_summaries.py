"""The rules that say why a try failed, and how often it ran the tests."""

import pytest

from benchmarks.runs.execution import try_summaries
from benchmarks.tasks.grading.grader import Verdict
from sandboxes.conversations.transcripts import tool_call


@pytest.mark.parametrize(
    ("reason", "failed", "met_a_limit", "missed", "cause"),
    [
        ("empty_patch", (), False, True, "changed_nothing"),
        ("empty_patch", (), True, True, "met_a_limit"),
        ("timeout", ("new1",), False, False, "met_a_limit"),
        ("build_failed", (), False, False, "did_not_build"),
        ("tampered", (), False, False, "tampered"),
        ("tests_failed", ("old",), False, False, "broke_other_tests"),
        ("tests_failed", ("new1",), False, True, "passed_some_new_tests"),
        ("tests_failed", ("new1", "new2"), False, True, "edited_other_files"),
        ("tests_failed", ("new1", "new2"), False, False, "passed_no_new_test"),
    ],
)
def test_a_failure_has_the_first_cause_that_applies(reason, failed, met_a_limit, missed, cause):
    assert (
        try_summaries.find_cause(Verdict(reason=reason, failed_tests=failed), ("new1", "new2"), met_a_limit, missed)
        == cause
    )


@pytest.mark.parametrize(
    ("command", "count"),
    [
        *(
            (each, 1)
            for each in ("pytest -q", "cd x && python -m pytest", "npx vitest run", "go test ./...", "npm run test")
        ),
        *(
            (each, 1)
            for each in ("/bin/bash -lc 'cargo test'", "CI=1 ./gradlew -q test", "timeout 60 .venv/bin/pytest")
        ),
        *(
            (each, 0)
            for each in ("cat pytest.ini", "grep -r pytest .", "ls test", "go build ./test/...", "pip show pytest")
        ),
    ],
)
def test_a_command_counts_if_it_starts_a_test_runner(command, count):
    assert try_summaries.count_test_runs([tool_call("bash", {"command": command}, "1")]) == count
