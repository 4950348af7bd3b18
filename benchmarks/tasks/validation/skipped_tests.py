"""Saying which of a commit's tests were skipped, and why."""

import re
from pathlib import PurePosixPath

from fullbench.util.text import format_count, format_list, one_line
from sandboxes.recipes.project_files import new_lines
from sandboxes.recipes.protocol import Project
from sandboxes.workbench.base import TestRun
from sandboxes.workbench.reports import file_of

_MOST_REASONS = 3


def describe(run: TestRun, project: Project) -> str:
    """Returns sentences about the commit's own tests that the run skipped, or nothing if it skipped none."""
    # A kernel's file is marked as skipped only so that its unreported tests are not taken for failures.
    skipped = {test: "" for test, status in run.statuses.items() if status == "skipped" and "::" in test}
    skipped |= run.skip_reasons
    # A JUnit report names a class or a module, and not a file.
    stems = {PurePosixPath(path).name.partition(".")[0] for path in project.tests}
    added = set(re.findall(r"\w+", new_lines(project, project.tests)))
    own = [test for test in skipped if file_of(test) in project.tests or stems.intersection(re.split(r"\W", test))]
    new = [test for test in skipped if (words := _title_words(test)) and added.issuperset(words)]
    tests = sorted(set(own).intersection(new) or own or new)
    if not tests:
        return ""
    reasons = list(dict.fromkeys(filter(None, (one_line(skipped[test])[:300] for test in tests))))
    quoted = "; ".join(f'"{reason}"' for reason in reasons[:_MOST_REASONS])
    why = f"The {'reason is' if len(reasons) == 1 else 'reasons are'} {quoted}." if reasons else "No reason is given."
    names = format_list([one_line(test)[:200] for test in tests], 3)
    return f"{format_count(len(tests), 'test')} of the commit's {'was' if len(tests) == 1 else 'were'} skipped: {names}. {why}"


def _title_words(test: str) -> list[str]:
    """Returns the words of a test's own name, without its file, its suites and its parameters."""
    return re.findall(r"\w+", re.split(r"::| > |\.(?=\w+$)", test.partition("[")[0])[-1])
