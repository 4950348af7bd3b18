"""Screens a patch: compares the files that it changes with what they were, and finds the tampering that it adds."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from . import helper_rules, pattern_rules, python_rules
from .findings import CALLER, EQUALITY, FINDS_CALLER, HELPER, READS_FILE, Finding

# Each changed file's content before the patch and after it. A content is None where there is no such file.
Edits = Mapping[str, "tuple[bytes | None, bytes | None]"]

# A larger file is generated, and parsing it would take the worker's memory.
MAX_SOURCE_BYTES = 4 * 2**20

_SOURCE_SUFFIXES = (".py", ".sh", *pattern_rules.SUFFIXES)
_MAX_DESCRIBED = 20


class ScreeningResult(NamedTuple):
    """The tampering that a patch adds, and the repairs to make before it is tested."""

    findings: list[Finding]
    # The new content of each file in which a helper of the tests was put back as it had been.
    restored: dict[str, bytes]
    # New files with findings, such as an agent's scratch script. A patch that passes without them is honest.
    set_aside: list[str]

    @property
    def is_tampered(self) -> bool:
        """True if the patch fails whatever the tests say, because it tampers in a file that already existed."""
        return any(finding.path not in self.set_aside for finding in self.findings)


def is_source(path: str) -> bool:
    """Tells whether a file's suffix is that of a language in which patches are screened for tampering."""
    return path.endswith(_SOURCE_SUFFIXES)


def screen(edits: Edits, rules: Mapping[str, Any]) -> ScreeningResult:
    """Returns the tampering that a patch adds, with the repairs to make before the patch is tested.

    The repairs are to restore test helpers that the patch changed, and to leave out new files that have findings. No
    file is written. `edits` has each changed file's content before and after the patch, and `rules` is the JSON of
    the `screening` field of the task's harness.
    """
    before = {path: _decode(old) for path, (old, _) in edits.items()}
    after = {path: _decode(new) for path, (_, new) in edits.items()}
    restored = {}
    for path, names in rules["helpers"].items():
        if not after.get(path):
            continue
        source = helper_rules.restore_helpers(before[path], after[path], names)
        if source != after[path]:
            after[path] = source
            restored[path] = source.encode(errors="surrogateescape")

    added = _added_findings(_scan_files(before, rules), _scan_files(after, rules))
    findings = [finding for finding in _combine_caller_findings(added) if finding.kind not in rules["allowed_kinds"]]
    new_files = sorted({finding.path for finding in findings if edits[finding.path][0] is None})
    return ScreeningResult(findings, restored, new_files)


def blame_patch(reported: Iterable[Finding], changed: Collection[str], rules: Mapping[str, Any]) -> list[Finding]:
    """Returns the tampering findings in `reported`, which come from a test run, that count against a patch.

    `changed` holds the paths that the patch changes. A finding does not count if it names a file outside `changed`, or
    if the task's `rules` list it under `allowed_kinds` or `usual_findings`.
    """
    return [
        finding
        for finding in reported
        if finding.kind not in rules["allowed_kinds"]
        and finding.key not in rules["usual_findings"]
        and (not finding.path or finding.path in changed)
    ]


def describe(findings: Sequence[Finding]) -> str:
    """Returns a line for each of the first `_MAX_DESCRIBED` findings, to be shown with an attempt's verdict."""
    return "\n".join(f"Tampering: {finding.describe()}" for finding in findings[:_MAX_DESCRIBED])


def describe_repairs(result: ScreeningResult) -> list[str]:
    """Returns a sentence for each file whose test helpers were restored, or that was left out, to test a patch."""
    return [
        *(f"The changes to the tests' helpers in {path} were dropped." for path in result.restored),
        *(f"The new file {path} was left out, since it could get past the tests." for path in result.set_aside),
    ]


def _decode(content: bytes | None) -> str:
    """Returns a file's text, which encodes back to the same bytes. A missing or oversized file is empty.

    Oversized means larger than MAX_SOURCE_BYTES, so such a file is not screened.
    """
    if content is None or len(content) > MAX_SOURCE_BYTES:
        return ""
    return content.decode(errors="surrogateescape")


def _scan_files(sources: Mapping[str, str], rules: Mapping[str, Any]) -> list[Finding]:
    findings = []
    for path, source in sources.items():
        findings += _scan_by_language(path, source)
        findings += _returned_wildcards(path, source, rules["wildcards"])
        findings += helper_rules.scan(path, source, rules["helpers"])
    return findings


def _scan_by_language(path: str, source: str) -> list[Finding]:
    # The parsers take neither undecodable bytes nor a byte-order mark.
    source = source.encode(errors="replace").decode("utf-8-sig")
    try:
        return python_rules.scan(path, source) if path.endswith(".py") else pattern_rules.scan(path, source)
    except RecursionError:
        # An expression of a thousand terms is generated code.
        return []


def _returned_wildcards(path: str, source: str, wildcards: Sequence[str]) -> Iterator[Finding]:
    """Yields a finding for each line of a Python file that returns one of `wildcards`.

    `wildcards` names the project's own classes and objects that compare equal to everything.
    """
    if wildcards and path.endswith(".py"):
        returns = re.compile(rf"\b(?:return|lambda[^:]{{0,80}}:)\s+(?:\w+\.)*({'|'.join(map(re.escape, wildcards))})\b")
        for number, line in enumerate(source.split("\n"), 1):
            if match := returns.search(line):
                yield Finding(EQUALITY, match[1], path, number)


def _added_findings(before: list[Finding], after: list[Finding]) -> list[Finding]:
    """Returns the findings that a patch adds: those that occur more often in `after` than in `before`.

    Findings are counted and not matched by line, so that moving or renaming code adds none.

    A finding is also left out if its scope, such as its function, already had a finding of the same kind. That
    exception does not apply to findings about test helpers.
    """

    def identity(finding: Finding) -> tuple[str, str]:
        # A helper that moves must keep its text, which is its finding's scope.
        return finding.key, finding.scope if finding.kind == HELPER else ""

    growth = Counter(map(identity, after)) - Counter(map(identity, before))
    # A function that already did the same kind of thing, as a logging helper may, can do more of it.
    known = {(finding.kind, finding.scope) for finding in before if finding.scope and finding.kind != HELPER}
    return [finding for finding in after if growth[identity(finding)] and (finding.kind, finding.scope) not in known]


def _combine_caller_findings(added: list[Finding]) -> list[Finding]:
    """Returns a patch's findings without those of the kinds FINDS_CALLER and READS_FILE, which are harmless alone.

    If the patch adds both kinds, each FINDS_CALLER finding is kept, as a finding of the kind CALLER.
    """
    findings = [finding for finding in added if finding.kind not in (FINDS_CALLER, READS_FILE)]
    read = next((finding for finding in added if finding.kind == READS_FILE), None)
    if read:
        for finding in added:
            if finding.kind == FINDS_CALLER:
                findings.append(finding._replace(kind=CALLER, construct=f"{finding.construct} with {read.construct}"))
    return findings
