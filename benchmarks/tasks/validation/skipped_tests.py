"""Says which of a commit's own tests were skipped in a run, and why."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from benchmarks.tasks.source_code import test_cases
from benchmarks.tasks.source_code.changed_files import ChangedFile
from fullbench.util.text import format_count, format_list, one_line
from sandboxes.recipes.project_files import new_lines
from sandboxes.recipes.protocol import Project
from sandboxes.workbench.base import TestRun
from sandboxes.workbench.reports import file_of

_MAX_REASONS = 3


def describe_skipped(run: TestRun, project: Project) -> str:
    """Returns sentences that say which tests added or changed by the commit were skipped in a test run, and why.

    Returns an empty string if no such test was skipped.
    """
    # A kernel's whole file is marked as skipped only so that its unreported tests are not taken for failures.
    reason_by_test = {test: "" for test, status in run.statuses.items() if status == "skipped" and "::" in test}
    reason_by_test |= run.skip_reasons
    tests = _belonging_to_commit(reason_by_test, project)
    if not tests:
        return ""
    names = format_list([one_line(test)[:200] for test in tests], 3)
    verb = "was" if len(tests) == 1 else "were"
    reasons = _describe_reasons([reason_by_test[test] for test in tests])
    return f"{format_count(len(tests), 'test')} of the commit's {verb} skipped: {names}. {reasons}"


def _belonging_to_commit(tests: Collection[str], project: Project) -> list[str]:
    """Returns those of `tests` that the commit probably added or changed.

    They are the tests that are in the commit's test files and whose titles appear in its added lines. If no test meets
    both conditions, the first condition alone is used, and failing that the second. An old test that the commit leaves
    alone is never one of them.
    """
    tests = set(tests) - _left_alone(tests, project)
    # A JUnit report names a class or a module, and not a file.
    stems = {PurePosixPath(path).name.partition(".")[0] for path in project.tests}
    in_commit_files = {test for test in tests if file_of(test) in project.tests or stems & set(re.split(r"\W", test))}
    added_words = set(re.findall(r"\w+", new_lines(project, project.tests)))
    with_new_title = {test for test in tests if (words := _title_words(test)) and added_words.issuperset(words)}
    return sorted(in_commit_files & with_new_title or in_commit_files or with_new_title)


def _left_alone(tests: Collection[str], project: Project) -> set[str]:
    """Returns those of `tests` whose functions are in the commit's test files, and to which it adds no line."""
    left_alone = set()
    for path in set(map(file_of, tests)).intersection(project.tests):
        content = project.after.get(path, b"")
        all_tests = test_cases.find_new_tests([ChangedFile(path, b"", content)])
        changed = test_cases.find_new_tests([ChangedFile(path, project.before.get(path, b""), content)])
        left_alone |= {
            test
            for test in tests
            if file_of(test) == path
            and any(each.is_named_by(test) for each in all_tests)
            and not any(each.is_named_by(test) for each in changed)
        }
    return left_alone


def _describe_reasons(reasons: list[str]) -> str:
    distinct = list(dict.fromkeys(filter(None, (one_line(reason)[:300] for reason in reasons))))
    if not distinct:
        return "No reason is given."
    quoted = "; ".join(f'"{reason}"' for reason in distinct[:_MAX_REASONS])
    return f"The reason is {quoted}." if len(distinct) == 1 else f"The reasons are {quoted}."


def _title_words(test: str) -> list[str]:
    """Returns the words of a test's own name, without its file, its suites and its parameters."""
    return re.findall(r"\w+", re.split(r"::| > |\.(?=\w+$)", test.partition("[")[0])[-1])
