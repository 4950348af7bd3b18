"""Chooses the tests that decide a task, from their results before and after its fix. It does no I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from sandboxes.workbench.reports import file_of

# The status of each test in one run.
Statuses = Mapping[str, str]

_DATE_FORMATS = ("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%Y_%m_%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y")


@dataclass(frozen=True)
class DecidingTests:
    """The tests that a patch must pass, and the flaky ones that were left out."""

    # These fail without the fix, and so show that the work was done.
    fail_to_pass: tuple[str, ...]
    # These pass without it too, and so guard against regressions.
    pass_to_pass: tuple[str, ...]
    flaky: tuple[str, ...]


def choose_deciding_tests(before: Sequence[Statuses], after: Sequence[Statuses], today: date) -> DecidingTests:
    """Returns the fail-to-pass, pass-to-pass and flaky tests among the tests that passed with the upstream fix.

    `before` and `after` hold the results of repeated test runs without and with the fix, all of the same test files.
    """
    recent_dates = _dates_around(today)
    loaded_files = [{file_of(test) for test in run if "::" in test} for run in before]
    flaky_functions = {
        _test_function(test)
        for runs in (before, after)
        for test in _tests_with_status(runs, "passed") & _tests_with_status(runs, "failed")
    }
    fail_to_pass = []
    pass_to_pass = []
    flaky = []
    for test in sorted(_tests_with_status(after, "passed")):
        statuses_before = {_status(test, run, files) for run, files in zip(before, loaded_files, strict=True)}
        is_unstable = len(statuses_before) > 1 or any(run.get(test) != "passed" for run in after)
        # A test whose id holds the date is stable today, and gone next week.
        if is_unstable or any(day in test for day in recent_dates):
            flaky.append(test)
        elif statuses_before == {"failed"}:
            fail_to_pass.append(test)
        elif statuses_before == {"passed"} and _test_function(test) in flaky_functions:
            # Where one case of a parametrised test races, the others likely do too, and have only been lucky.
            flaky.append(test)
        elif statuses_before == {"passed"}:
            pass_to_pass.append(test)
    return DecidingTests(tuple(fail_to_pass), tuple(pass_to_pass), tuple(flaky))


def _dates_around(today: date) -> list[str]:
    """Returns the dates of yesterday, today and tomorrow in several formats, to find test ids that hold the date."""
    days = [today + timedelta(days=offset) for offset in (-1, 0, 1)]
    formatted = [day.strftime(date_format) for day in days for date_format in _DATE_FORMATS]
    return [*formatted, *(f"{day.year}, {day.month}, {day.day}" for day in days)]


def _tests_with_status(runs: Sequence[Statuses], wanted: str) -> set[str]:
    return {test for run in runs for test, status in run.items() if status == wanted}


def _test_function(test: str) -> tuple[str, str]:
    """Returns a test's file and its name without parameters."""
    file, _, name = test.partition("::")
    return file, name.partition("[")[0] if name.endswith("]") else name


def _status(test: str, run: Statuses, loaded_files: set[str]) -> str:
    """Returns a test's status in one execution of the tests, counting a timeout as "failed".

    A test that was not reported takes its file's status. If the file has no status either, the test is "absent" if the
    file is in `loaded_files`, and otherwise "failed".
    """
    file = file_of(test)
    status = run.get(test) or run.get(file) or ("absent" if file in loaded_files else "failed")
    return "failed" if status == "timeout" else status
