"""Reading a runner's structured report. Exported tasks carry this file, so it needs nothing but Python 3.9."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, get_args
from xml.etree import ElementTree

Status = Literal["passed", "skipped", "failed", "timeout"]
_BEST_FIRST: tuple[Status, ...] = get_args(Status)

REPORT = "report.jsonl"
MOST_BYTES = 128 * 2**20
_STATUSES: dict[str, Status] = {"failure": "failed", "error": "failed", "skipped": "skipped"}


def read_events(report: bytes) -> dict[str, Status]:
    """One JSON object a line: {"test": "FILE::NAME", "status": …}. A test named twice gets the worse status."""
    statuses: dict[str, Status] = {}
    for line in report.split(b"\n"):
        try:
            event = json.loads(line)
            test, status = event["test"].encode(errors="backslashreplace").decode(), event["status"]
            test = test.replace("\0", "\\x00")
            statuses[test] = worst(status, statuses.get(test, "passed"))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue
    return statuses


def read_skip_reasons(report: bytes) -> dict[str, str]:
    """Returns why tests were skipped, from the lines {"skipped": "FILE::NAME" or "FILE", "reason": …}."""
    found = {}
    for line in report.split(b"\n"):
        if line.startswith(b'{"skipped"'):
            with suppress(ValueError, LookupError, RecursionError):
                event = json.loads(line)
                found[str(event["skipped"])] = str(event["reason"])
    return found


def read_junit(reports: bytes) -> dict[str, Status]:
    """Several have a NUL between them. A test is CLASS::NAME, and one that is named twice gets the worse status."""
    statuses: dict[str, Status] = {}
    for test, status, _ in _all_cases(reports):
        statuses[test] = worst(status, statuses.get(test, "passed"))
    return statuses


def read_junit_skip_reasons(reports: bytes) -> dict[str, str]:
    """Returns why each skipped test was skipped. The reason is empty if its report gives none."""
    found = {}
    for test, status, case in _all_cases(reports) if b"skipped" in reports else ():
        if status == "skipped":
            said = (text for mark in case.iterfind("{*}skipped") for text in (mark.get("message"), mark.text))
            found[test] = " ".join(dict.fromkeys(filter(None, said)))
    return found


def _all_cases(reports: bytes) -> Iterator[tuple[str, Status, ElementTree.Element]]:
    for report in reports.split(b"\0"):
        # No runner writes one, and its entities could fill our memory.
        if b"<!ENTITY" not in report:
            with suppress(ElementTree.ParseError, ValueError, LookupError):
                yield from _cases(ElementTree.fromstring(report.lstrip()))


def _cases(root: ElementTree.Element) -> Iterator[tuple[str, Status, ElementTree.Element]]:
    for suite in root.iter():
        for case in suite.iterfind("{*}testcase"):
            group = (case.get("classname") or suite.get("name") or "tests").replace("::", ".")
            marks = [_STATUSES.get(child.tag.rpartition("}")[2], "passed") for child in case]
            unrun: Status = "skipped" if case.get("status") in ("notrun", "disabled", "skipped") else "passed"
            yield f"{group}::{case.get('name', '')}", worst(unrun, *marks), case


def worst(*statuses: Status) -> Status:
    return max(statuses, key=_BEST_FIRST.index)


def file_of(test: str) -> str:
    return test.partition("::")[0]
