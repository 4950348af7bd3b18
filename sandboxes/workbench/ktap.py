"""Parses KTAP, and the TAP 14 of older kernels, from a console on which anything else may be printed too."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from fullbench.util.text import sanitize
from sandboxes.workbench.reports import Status, worst_status

# As a key in a table of suites' files, this stands for every suite that the table does not name.
ANY_OTHER_SUITE = "*"

_TIMESTAMPS = re.compile(r"(?:\[ *\d+\.\d+\](?:\[ *[TC]\d+\])? ?)?")
_SUBTEST = re.compile(r"# Subtest: *(.*)")
_RESULT = re.compile(r"(ok|not ok) \d+(?: -)?(?= |$)(.*)")
# Before 6.2, a parameter's result was a comment on its case.
_OLD_PARAMETER = re.compile(r"# \w+: ((?:not )?ok \d+ - .*)")
_DIRECTIVE = re.compile(r"(?i) # *(SKIP|TODO|XFAIL|TIMEOUT|ERROR)\b")
_DIRECTIVE_STATUSES: dict[str, Status] = {"TIMEOUT": "timeout", "ERROR": "failed"}
_INDENT = 4


@dataclass
class Case:
    """A node in the tree of results: a suite, one of its test cases, or one of a case's parameters."""

    name: str
    # None if the kernel stopped before it gave one.
    status: Status | None = None
    parts: list["Case"] = field(default_factory=list)
    # What follows the directive, if the case was skipped.
    skip_reason: str = ""


def parse(console: bytes) -> list[Case]:
    """Returns the KUnit suites in a kernel's console output, each as a tree of test cases with their statuses.

    A result line's indentation gives its depth in the tree. A `# Subtest` line names the suite or case that holds
    the results at its own indentation.
    """
    root = Case("")
    open_cases = [root]

    def descend(level: int) -> Case:
        """Returns the open case at this level, after closing any deeper ones and opening any that are missing."""
        del open_cases[level + 1 :]
        while len(open_cases) <= level:
            open_cases[-1].parts.append(Case(""))
            open_cases.append(open_cases[-1].parts[-1])
        return open_cases[level]

    for level, line in _indented_lines(console):
        subtest = _SUBTEST.match(line)
        if subtest and level:
            descend(level - 1)
            descend(level).name = subtest[1]
        elif result := _RESULT.match(line):
            case = descend(level + 1)
            case.name, case.status = _parse_result(result[1], result[2], case.name)
            if case.status == "skipped":
                case.skip_reason = _DIRECTIVE.split(result[2], maxsplit=1)[-1].strip()
            open_cases.pop()
    return root.parts


def statuses(suites: list[Case], files: Mapping[str, str]) -> dict[str, Status]:
    """Returns each KUnit test's status by its id, `FILE::SUITE.CASE` or `FILE::SUITE.CASE[PARAMETER]`.

    `files` gives each suite's file by the suite's name. Other suites are left out, unless it has the key
    ANY_OTHER_SUITE.

    Each file also gets an entry under its path, which stands for its tests that were not reported, as after a panic.
    That entry is `skipped`, or `failed` if one of the file's suites failed without reporting any case.
    """
    results: dict[str, Status] = dict.fromkeys(files.values(), "skipped")
    for file, suite in _with_files(suites, files):
        if suite.status == "failed" and not suite.parts:
            results[file] = "failed"
        for case in suite.parts:
            for name, status in _flatten(case, f"{file}::{suite.name}.{case.name}"):
                results[name] = worst_status(status, results.get(name, "passed"))
    return results


def skip_reasons(suites: list[Case], files: Mapping[str, str]) -> dict[str, str]:
    """Returns the reason why each KUnit test case was skipped, by its id, `FILE::SUITE.CASE`.

    If a whole suite was skipped, its reason is listed under the path of the suite's file.
    """
    reasons = {}
    for file, suite in _with_files(suites, files):
        if suite.status == "skipped" and not suite.parts:
            reasons[file] = suite.skip_reason
        for case in suite.parts:
            if case.status == "skipped":
                candidates = (part.skip_reason for part in (case, *case.parts))
                reasons[f"{file}::{suite.name}.{case.name}"] = next(filter(None, candidates), "")
    return reasons


def _with_files(suites: list[Case], files: Mapping[str, str]) -> Iterator[tuple[str, Case]]:
    for suite in suites:
        if file := files.get(suite.name) or files.get(ANY_OTHER_SUITE):
            yield file, suite


def _flatten(case: Case, name: str) -> Iterator[tuple[str, Status]]:
    """Yields the id and status of each of a test case's parameters, and then those of the case itself.

    The case gets the worst status among its own and those of its parameters that were not skipped.
    """
    parts = [result for part in case.parts for result in _flatten(part, f"{name}[{part.name}]")]
    yield from parts
    if case.status:
        yield name, worst_status(case.status, *(status for _, status in parts if status != "skipped"))


def _parse_result(verdict: str, rest: str, announced_name: str) -> tuple[str, Status]:
    """Returns the name and the status in a result line, from its `ok` or `not ok` and the text after its number."""
    directive = _DIRECTIVE.search(rest)
    name = (rest[: directive.start()] if directive else rest).strip() or announced_name
    status: Status = "passed" if verdict == "ok" else "failed"
    if directive:
        status = worst_status(status, _DIRECTIVE_STATUSES.get(directive[1].upper(), "skipped"))
    return name, status


def _indented_lines(console: bytes) -> Iterator[tuple[int, str]]:
    """Yields the nesting level and the text of each line that is indented as KTAP is, less its timestamps."""
    for raw in console.split(b"\n"):
        line = _TIMESTAMPS.sub("", sanitize(raw.replace(b"\r", b"")), count=1).rstrip()
        text = line.lstrip(" \t")
        level, extra_spaces = divmod(len(line[: len(line) - len(text)].expandtabs(_INDENT)), _INDENT)
        if old_parameter := _OLD_PARAMETER.match(text):
            level += 1
            text = old_parameter[1]
        if not extra_spaces and level < 8:
            yield level, text
