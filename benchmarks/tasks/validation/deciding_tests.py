"""Which tests decide a task, from runs before and after its fix. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from sandboxes.workbench.reports import file_of

Statuses = Mapping[str, str]

_DATE_FORMS = ("%Y-%m-%d", "%Y%m%d", "%Y/%m/%d", "%Y_%m_%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y")


@dataclass(frozen=True)
class Deciding:
    fail_to_pass: tuple[str, ...]
    pass_to_pass: tuple[str, ...]
    wavering: tuple[str, ...]


def choose_deciding_tests(before: Sequence[Statuses], after: Sequence[Statuses], today: date) -> Deciding:
    """Every run must have been asked for the same test files."""
    days = [today + timedelta(days=shift) for shift in (-1, 0, 1)]
    dates = [day.strftime(form) for day in days for form in _DATE_FORMS]
    dates += [f"{day.year}, {day.month}, {day.day}" for day in days]
    loaded = [{file_of(test) for test in run if "::" in test} for run in before]
    shaky = {_family(test) for runs in (before, after) for test in _with("passed", runs) & _with("failed", runs)}
    fail_to_pass: list[str] = []
    pass_to_pass: list[str] = []
    wavering: list[str] = []
    for test in sorted(_with("passed", after)):
        was = {_status(test, run, files) for run, files in zip(before, loaded, strict=True)}
        # An id that holds the date is steady today, and gone next week.
        if len(was) > 1 or any(run.get(test) != "passed" for run in after) or any(day in test for day in dates):
            wavering.append(test)
        elif was == {"failed"}:
            fail_to_pass.append(test)
        elif was == {"passed"}:
            # Where one case of a parametrised test races, the others likely do too, and have only been lucky.
            (wavering if _family(test) in shaky else pass_to_pass).append(test)
    return Deciding(tuple(fail_to_pass), tuple(pass_to_pass), tuple(wavering))


def _with(wanted: str, runs: Sequence[Statuses]) -> set[str]:
    return {test for run in runs for test, status in run.items() if status == wanted}


def _family(test: str) -> tuple[str, str]:
    file, _, name = test.partition("::")
    return file, name.partition("[")[0] if name.endswith("]") else name


def _status(test: str, run: Statuses, loaded: set[str]) -> str:
    """A test fails with a file that cannot be loaded. One that a loaded file does not have is only absent."""
    file = file_of(test)
    status = run.get(test) or run.get(file) or ("absent" if file in loaded else "failed")
    return "failed" if status == "timeout" else status
