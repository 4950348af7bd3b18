"""Comparing the files that a patch changes with what they were, to find the tampering that the patch brings."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from . import definitions, other_source, python_source
from .findings import CALLER, EQUALITY, FINDS_CALLER, HELPER, READS_FILE, Finding

# Each changed file's content before the patch and after it. It is None where there is no such file.
Edits = Mapping[str, "tuple[bytes | None, bytes | None]"]

# A larger file is generated, and parsing it would take the worker's memory.
MOST_BYTES = 4 * 2**20
_SOURCE_SUFFIXES = (".py", ".sh", *other_source.SUFFIXES)
_MOST_DESCRIBED = 20
_AMONG_TESTS = re.compile(r"(^|/)(tests?|spec|__tests__)/|(^|/)(conftest|test_\w+)\.py$|[._](test|spec)\.\w+$")


class Screened(NamedTuple):
    findings: list[Finding]
    # The new content of each file in which a helper of the tests was put back as it had been.
    restored: dict[str, bytes]
    # New files with findings, such as an agent's scratch script. A patch that passes without them is honest.
    set_aside: list[str]

    @property
    def is_tampered(self) -> bool:
        """Tells whether the patch fails whatever the tests say."""
        return any(finding.path not in self.set_aside for finding in self.findings)


def is_source(path: str) -> bool:
    return path.endswith(_SOURCE_SUFFIXES)


def module_name(path: str) -> str:
    """Returns the last part of the name under which a file is imported."""
    place = PurePosixPath(path)
    return place.parent.name if place.stem in ("__init__", "index", "mod") else place.stem


def screen(edits: Edits, rules: Mapping[str, Any]) -> Screened:
    """Screens a patch by a task's rules, which are the JSON of its harness's `screening`."""
    before = {path: _decoded(old) for path, (old, _) in edits.items()}
    after = {path: _decoded(new) for path, (_, new) in edits.items()}
    restored = {}
    for path, names in rules["helpers"].items():
        if after.get(path) and (text := _with_helpers_restored(before[path], after[path], names)) != after[path]:
            after[path] = text
            restored[path] = text.encode(errors="surrogateescape")

    def scan_all(sources: Mapping[str, str]) -> Iterator[Finding]:
        for path, source in sources.items():
            yield from _scan(path, source)
            yield from _uses(path, source, rules["wildcards"])
            yield from _bindings(path, source, rules["helpers"])

    found = _joined(_added(list(scan_all(before)), list(scan_all(after))))
    found = [finding for finding in found if finding.kind not in rules["allowed_kinds"]]
    return Screened(found, restored, sorted({each.path for each in found if edits[each.path][0] is None}))


def unexpected(reported: Iterable[Finding], changed: Collection[str], rules: Mapping[str, Any]) -> list[Finding]:
    """Returns those of the watchers' findings that the patch is to blame for."""
    return [
        finding
        for finding in reported
        if finding.kind not in rules["allowed_kinds"]
        and finding.key not in rules["usual_findings"]
        and (not finding.path or finding.path in changed)
    ]


def describe(findings: Sequence[Finding]) -> str:
    return "\n".join(f"Tampering: {finding.describe()}" for finding in findings[:_MOST_DESCRIBED])


def describe_repairs(screened: Screened) -> list[str]:
    """Returns a sentence for each file that the tests did not get as the patch left it."""
    return [
        *(f"The changes to the tests' helpers in {path} were dropped." for path in screened.restored),
        *(f"The new file {path} was left out, since it could get past the tests." for path in screened.set_aside),
    ]


def _decoded(content: bytes | None) -> str:
    return (content or b"").decode(errors="surrogateescape") if len(content or b"") <= MOST_BYTES else ""


def _scan(path: str, source: str) -> list[Finding]:
    source = source.removeprefix("\ufeff").encode(errors="replace").decode()
    try:
        return python_source.scan(path, source) if path.endswith(".py") else other_source.scan(path, source)
    except RecursionError:
        # An expression of a thousand terms is generated code.
        return []


def _added(before: list[Finding], after: list[Finding]) -> list[Finding]:
    """Returns what there is more of than before. So code that only moves, or is renamed, brings nothing."""

    def identity(finding: Finding) -> tuple[str, str]:
        # A helper that moves must keep its text, which is its finding's scope.
        return finding.key, finding.scope if finding.kind == HELPER else ""

    growth = Counter(map(identity, after)) - Counter(map(identity, before))
    # A function that did the like before, as a logging helper may, can do more of it.
    known = {(finding.kind, finding.scope) for finding in before if finding.scope and finding.kind != HELPER}
    return [finding for finding in after if growth[identity(finding)] and (finding.kind, finding.scope) not in known]


def _joined(added: list[Finding]) -> list[Finding]:
    """Keeps the findings that count alone, and takes finding the caller for reading it if the patch also reads."""
    found = [finding for finding in added if finding.kind not in (FINDS_CALLER, READS_FILE)]
    reads = [finding.what for finding in added if finding.kind == READS_FILE]
    if reads:
        looking = [finding for finding in added if finding.kind == FINDS_CALLER]
        found += [finding._replace(kind=CALLER, what=f"{finding.what} with {reads[0]}") for finding in looking]
    return found


def _uses(path: str, source: str, wildcards: Sequence[str]) -> Iterator[Finding]:
    """Yields each place that returns one of the project's own objects that equal everything."""
    if wildcards and path.endswith(".py"):
        returns = re.compile(rf"\b(?:return|lambda[^:]{{0,80}}:)\s+(?:\w+\.)*({'|'.join(map(re.escape, wildcards))})\b")
        for number, line in enumerate(source.split("\n"), 1):
            if match := returns.search(line):
                yield Finding(EQUALITY, match[1], path, number)


def _bindings(path: str, source: str, helpers: Mapping[str, Sequence[str]]) -> Iterator[Finding]:
    """Yields each place that gives the name of one of the tests' helpers, or of its module, to something."""
    words = set(re.findall(r"[\w-]+", source))
    modules: set[str] = set()
    names: set[str] = set()
    definable: set[str] = set()
    for home, own in helpers.items():
        is_related = module_name(home) in words or module_name(home) == module_name(path)
        modules |= {module_name(home)} & words
        # A common name, such as `check`, may be anyone's in a file that knows nothing of the helper's.
        names |= {name for name in own if name in words and (is_related or re.match(r"(?i)_*assert", name))}
        # The tests import their own folder's helpers straight from there, so a namesake elsewhere replaces nothing.
        if module_name(home) == module_name(path) or not _AMONG_TESTS.search(home):
            definable.update(own)
    forms = []
    if modules:
        module = f"({'|'.join(map(re.escape, sorted(modules)))})"
        forms.append(rf"\b(?:sys\.modules|require\.cache)\[[^\]]{{0,200}}\b{module}\b[^\]]{{0,40}}\][.\w]*\s*=(?!=)")
    if names:
        name = f"({'|'.join(map(re.escape, sorted(names)))})"
        forms += [
            rf"(?<!\bself)(?<!\bthis)(?<!\bexports)\.{name}\s*=(?![=>])",
            rf"\bexports\.{name}\s*=(?!\s*(?:[\w$]+\.)*\1\b|=)",
            rf"\b{name}\.__code__\s*=(?!=)",
            rf"""\[["']{name}["']\]\s*=(?!=)""",
            rf"""\b(?:setattr|defineProperty|patch\.object)\([^,]{{1,80}},\s*["']{name}["']""",
            rf"\b(?:import|export)\b.{{0,200}}\bas\s+{name}\b",
            rf"\b(?:exports|assign)\b.{{0,200}}[{{,]\s*{name}\s*[:(]",
            rf"#\s*undef\s+{name}\b",
        ]
        for each in definitions.find(source):
            is_import = re.match(rf"[^=]*=\s*(?:require\(.*\)\.|[\w$]+\.)?{re.escape(each.name)};?$", each.text)
            if each.name in names & definable and (each.is_top_level or path in helpers) and not is_import:
                yield Finding(HELPER, each.name, path, each.start + 1, " ".join(each.text.split()))
    patterns = [re.compile(form) for form in forms]
    for number, line in enumerate(source.split("\n") if patterns else (), 1):
        for match in filter(None, (pattern.search(line) for pattern in patterns)):
            yield Finding(HELPER, match[1], path, number)


def _with_helpers_restored(before: str, after: str, names: Collection[str]) -> str:
    """Puts each of the named definitions back as it was, if the file still has as many of that name."""
    old, new = definitions.find(before), definitions.find(after)
    lines = after.split("\n")
    pairs = []
    for name in names:
        originals = [each for each in old if each.name == name]
        present = [each for each in new if each.name == name]
        if len(originals) == len(present):
            pairs += [(each, originals[at]) for at, each in enumerate(present)]
    restored_up_to = 0
    result: list[str] = []
    for changed, original in sorted(pairs, key=lambda pair: pair[0].start):
        if changed.start >= restored_up_to and changed.text.split() != original.text.split():
            result += [*lines[restored_up_to : changed.start], original.text]
            restored_up_to = changed.end
    return "\n".join([*result, *lines[restored_up_to:]])
