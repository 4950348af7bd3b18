"""Reading KTAP, and the TAP 14 of older kernels, from a console on which anything else may be printed too."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from fullbench.util.text import sanitize
from sandboxes.workbench.reports import Status, worst

# In the place of a suite's name.
ANY_OTHER_SUITE = "*"

_STAMPS = re.compile(r"(?:\[ *\d+\.\d+\](?:\[ *[TC]\d+\])? ?)?")
_SUBTEST = re.compile(r"# Subtest: *(.*)")
_RESULT = re.compile(r"(ok|not ok) \d+(?: -)?(?= |$)(.*)")
# Before 6.2, a parameter's result was a remark on its case.
_OLD_PARAMETER = re.compile(r"# \w+: ((?:not )?ok \d+ - .*)")
_DIRECTIVE = re.compile(r"(?i) # *(SKIP|TODO|XFAIL|TIMEOUT|ERROR)\b")
_MEANS: dict[str, Status] = {"TIMEOUT": "timeout", "ERROR": "failed"}
_INDENT = 4


@dataclass
class Case:
    name: str
    # None if the kernel stopped before it gave one.
    status: Status | None = None
    parts: list["Case"] = field(default_factory=list)
    # What follows the directive of one that was skipped.
    skip_reason: str = ""


def parse(console: bytes) -> list[Case]:
    """The suites. A result belongs to the level of its indentation, and a `# Subtest` line names the level above."""
    top = Case("")
    begun = [top]

    def descend(level: int) -> Case:
        del begun[level + 1 :]
        while len(begun) <= level:
            begun[-1].parts.append(Case(""))
            begun.append(begun[-1].parts[-1])
        return begun[level]

    for level, line in _lines(console):
        if (named := _SUBTEST.match(line)) and level:
            descend(level - 1)
            descend(level).name = named[1]
        elif found := _RESULT.match(line):
            case = descend(level + 1)
            case.name, case.status = _outcome(found[1], found[2], case.name)
            if case.status == "skipped":
                case.skip_reason = _DIRECTIVE.split(found[2], maxsplit=1)[-1].strip()
            begun.pop()
    return top.parts


def statuses(suites: list[Case], files: Mapping[str, str]) -> dict[str, Status]:
    """By `FILE::SUITE.CASE` and `FILE::SUITE.CASE[PARAMETER]`, for the suites whose files are given by their names.

    A file's own status stands for its tests that were not reported, as after a panic. They have not failed.
    """
    found: dict[str, Status] = dict.fromkeys(files.values(), "skipped")
    for suite in suites:
        if not (file := files.get(suite.name) or files.get(ANY_OTHER_SUITE)):
            continue
        if suite.status == "failed" and not suite.parts:
            found[file] = "failed"
        for case in suite.parts:
            for name, status in _flattened(case, f"{file}::{suite.name}.{case.name}"):
                found[name] = worst(status, found.get(name, "passed"))
    return found


def skip_reasons(suites: list[Case], files: Mapping[str, str]) -> dict[str, str]:
    """Returns why each case was skipped, by the ids that `statuses` gives. A whole suite's is under its file."""
    found = {}
    for suite in suites:
        if file := files.get(suite.name) or files.get(ANY_OTHER_SUITE):
            if suite.status == "skipped" and not suite.parts:
                found[file] = suite.skip_reason
            for case in suite.parts:
                if case.status == "skipped":
                    reasons = (each.skip_reason for each in (case, *case.parts))
                    found[f"{file}::{suite.name}.{case.name}"] = next(filter(None, reasons), "")
    return found


def _flattened(case: Case, name: str) -> Iterator[tuple[str, Status]]:
    parts = [each for part in case.parts for each in _flattened(part, f"{name}[{part.name}]")]
    yield from parts
    if case.status:
        yield name, worst(case.status, *(status for _, status in parts if status != "skipped"))


def _outcome(word: str, rest: str, announced: str) -> tuple[str, Status]:
    directive = _DIRECTIVE.search(rest)
    name = (rest[: directive.start()] if directive else rest).strip() or announced
    status: Status = "passed" if word == "ok" else "failed"
    return name, worst(status, _MEANS.get(directive[1].upper(), "skipped")) if directive else status


def _lines(console: bytes) -> Iterator[tuple[int, str]]:
    for raw in console.split(b"\n"):
        line = _STAMPS.sub("", sanitize(raw.replace(b"\r", b"")), count=1).rstrip()
        text = line.lstrip(" \t")
        level, rest = divmod(len(line[: len(line) - len(text)].expandtabs(_INDENT)), _INDENT)
        if old := _OLD_PARAMETER.match(text):
            level, text = level + 1, old[1]
        if not rest and level < 8:
            yield level, text
