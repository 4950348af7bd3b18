"""Reads the result of each test method and invocation from Surefire's reports or Gradle's events. Runs in a sandbox."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from sandboxes.recipes.runner_support.reporting import Status

_SUREFIRE_STATUSES: dict[str, Status] = {"failure": "failed", "error": "failed", "skipped": "skipped"}
_GRADLE_STATUSES: dict[str, Status] = {"SUCCESS": "passed", "SKIPPED": "skipped"}
# TestNG names an invocation after its arguments, which may print as addresses. Surefire adds its number after them,
# and Gradle before.
_TESTNG_INVOCATION = re.compile(r"(?s)(\w+)(?:\[.*\]\((\d+)\)|\[(\d+)\]\(.*\))")
_ADDRESS = re.compile(r"(?<=[\w;])@[0-9a-f]{5,8}\b|(?<=\$\$Lambda)(?:\$\d+)?/(?:0x)?[0-9a-f]+")


class Result(NamedTuple):
    """What one test did."""

    # The Surefire execution or Gradle task that ran it, and the folder of that one's module.
    process: str
    module: Path
    # The test's class, and then the classes of the suites around it.
    classes: tuple[str, ...]
    name: str
    status: Status
    skip_reason: str = ""


def read_surefire(modules: Path) -> Iterator[Result]:
    """Yields the results in the folders MODULE/reports-EXECUTION under `modules`, where MODULE is an absolute path."""
    for path in sorted(modules.glob("**/reports-*/TEST-*.xml")):
        try:
            suite = ElementTree.parse(path).getroot()
        except (ElementTree.ParseError, OSError, ValueError, LookupError):
            continue
        module = "/" / path.parent.parent.relative_to(modules)
        execution = path.parent.name.removeprefix("reports-")
        # A build may run the same tests again with other settings.
        suffix = "" if execution == "default-test" else f" ({execution})"
        results = []
        for case in suite.iter("testcase"):
            outcome = next((child for child in case if child.tag in _SUREFIRE_STATUSES), None)
            status = "passed" if outcome is None else _SUREFIRE_STATUSES[outcome.tag]
            reason = "" if outcome is None else outcome.get("message") or (outcome.text or "").strip().split("\n")[0]
            classes = (case.get("classname", ""), suite.get("name", ""))
            name = _stable_name(case.get("name", "")) + suffix
            results.append(Result(str(path.parent), module, classes, name, status, reason))
        yield from _number_repeats(results)


def read_gradle(events: Iterable[Mapping[str, Any]]) -> Iterator[Result]:
    """Yields the results among the events that `init.gradle` recorded."""
    yield from _number_repeats(
        Result(
            process=event["task"],
            module=Path(event["folder"]),
            classes=tuple(event["classes"]),
            name=_stable_name(event["name"]),
            status=_GRADLE_STATUSES.get(event["result"], "failed"),
            skip_reason=event["reason"] or "",
        )
        for event in events
        if event.get("classes")
    )


def _stable_name(name: str) -> str:
    if invocation := _TESTNG_INVOCATION.fullmatch(name):
        return f"{invocation[1]}[{invocation[2] or invocation[3]}]"
    return _ADDRESS.sub("", name)


def _number_repeats(results: Iterable[Result]) -> Iterator[Result]:
    """Yields the results, with a number after the name of each test that repeats an earlier one's."""
    seen: Counter[object] = Counter()
    for result in results:
        key = (result.process, result.classes, result.name)
        seen[key] += 1
        yield result if seen[key] == 1 else result._replace(name=f"{result.name} #{seen[key]}")
