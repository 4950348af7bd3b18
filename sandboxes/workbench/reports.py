"""Parses the reports that test runners write: our own JSON events, and JUnit XML.

Exported tasks carry a copy of this file, so it must need nothing but Python 3.9 and its standard library.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, get_args
from xml.etree import ElementTree

Status = Literal["passed", "skipped", "failed", "timeout"]
_BEST_FIRST: tuple[Status, ...] = get_args(Status)

# The name of the report in the sandbox's /out.
REPORT = "report.jsonl"
MAX_REPORT_BYTES = 128 * 2**20
_JUNIT_STATUSES: dict[str, Status] = {"failure": "failed", "error": "failed", "skipped": "skipped"}


def read_events(report: bytes) -> dict[str, Status]:
    """Returns each test's status from JSON lines of the form {"test": "FILE::NAME", "status": …}.

    A test that is named twice gets the worse status. Lines of any other form are skipped.
    """
    statuses: dict[str, Status] = {}
    for line in report.split(b"\n"):
        try:
            event = json.loads(line)
            test = event["test"].encode(errors="backslashreplace").decode().replace("\0", "\\x00")
            statuses[test] = worst_status(event["status"], statuses.get(test, "passed"))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue
    return statuses


def read_skip_reasons(report: bytes) -> dict[str, str]:
    """Returns why tests were skipped, from the lines {"skipped": "FILE::NAME" or "FILE", "reason": …}."""
    reasons = {}
    for line in report.split(b"\n"):
        if line.startswith(b'{"skipped"'):
            with suppress(ValueError, LookupError, RecursionError):
                event = json.loads(line)
                reasons[str(event["skipped"])] = str(event["reason"])
    return reasons


def reports_build_failure(report: bytes) -> bool:
    """Tells whether a runner wrote the line {"build_failed": true}: the project's own code does not compile."""
    return b'{"build_failed": true}' in report.split(b"\n")


def read_junit(reports: bytes) -> dict[str, Status]:
    """Returns each test's status, by CLASS::NAME, from JUnit reports that are separated by NULs.

    A test that is named twice gets the worse status. A report that cannot be parsed is skipped.
    """
    statuses: dict[str, Status] = {}
    for test, status, _ in _all_cases(reports):
        statuses[test] = worst_status(status, statuses.get(test, "passed"))
    return statuses


def read_junit_skip_reasons(reports: bytes) -> dict[str, str]:
    """Returns the reason for each skipped test, by CLASS::NAME, from JUnit reports that are separated by NULs.

    A reason is empty if its report gives none.
    """
    if b"skipped" not in reports:
        return {}
    reasons = {}
    for test, status, case in _all_cases(reports):
        if status == "skipped":
            texts = (text for element in case.iterfind("{*}skipped") for text in (element.get("message"), element.text))
            reasons[test] = " ".join(dict.fromkeys(filter(None, texts)))
    return reasons


def _all_cases(reports: bytes) -> Iterator[tuple[str, Status, ElementTree.Element]]:
    for report in reports.split(b"\0"):
        # No runner declares entities, and expanding them could fill our memory.
        if b"<!ENTITY" not in report:
            with suppress(ElementTree.ParseError, ValueError, LookupError):
                yield from _cases(ElementTree.fromstring(report.lstrip()))


def _cases(root: ElementTree.Element) -> Iterator[tuple[str, Status, ElementTree.Element]]:
    for suite in root.iter():
        for case in suite.iterfind("{*}testcase"):
            group = (case.get("classname") or suite.get("name") or "tests").replace("::", ".")
            child_statuses = [_JUNIT_STATUSES.get(child.tag.rpartition("}")[2], "passed") for child in case]
            own_status: Status = "skipped" if case.get("status") in ("notrun", "disabled", "skipped") else "passed"
            yield f"{group}::{case.get('name', '')}", worst_status(own_status, *child_statuses), case


def worst_status(*statuses: Status) -> Status:
    """Returns the worst of the statuses. From best to worst they are passed, skipped, failed and timeout."""
    return max(statuses, key=_BEST_FIRST.index)


def file_of(test: str) -> str:
    """Returns the file in a test id of the form FILE::NAME."""
    return test.partition("::")[0]
