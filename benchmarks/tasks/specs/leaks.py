"""The leak check: does a spec give the answer away? Deterministic and pure.

Code is compared as words and signs, so white space, quoting and fences make no difference.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from benchmarks.tasks.specs import added_code
from benchmarks.tasks.specs.added_code import TOKEN
from fullbench.util.values import Value
from sandboxes.recipes import project_files

Kind = Literal["reference", "hidden_test", "diff", "link"]

_QUOTE_MARKS = r"(?m)^[ \t]*(?:>[ \t]*)*(?:```\w*)?"
_LINE_MARKS = (re.compile(_QUOTE_MARKS), re.compile(rf"{_QUOTE_MARKS}[+-]?"))
_FEWEST_CASES = 3
# Prose that names an error and its message.
_RAISES = re.compile(r"(?:raise|throw)\s+`[^`]*$")
_FENCE = re.compile(r"[ \t>]*(?:```|~~~)")
_AS_CODE = re.compile(r"""\t|  | \* |\s*(?:#|//|/\*|\"\"\")""")
_DIFF = re.compile(r"(?m)^[ \t>]*(?:diff --git .*|@@ -\d.*@@.*|--- .*\n[ \t>]*\+\+\+ .*|```(?:diff|patch)\b)")
_FORGE_LINK = r"/(?:-/)?(?:commits?|pulls?|merge_requests|compare)/[\w.]+"
_WHY: dict[Kind, str] = {
    "reference": "quotes the upstream fix",
    "hidden_test": "quotes a hidden test",
    "diff": "holds diff syntax",
    "link": "points to the commit or its pull request",
}


class Leak(Value):
    kind: Kind
    message: str
    # Where it is in the spec's text.
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Solution:
    """What a spec must not give away."""

    sha: str
    repository: str
    subject: str
    before: Mapping[str, bytes]
    after: Mapping[str, bytes]
    code_files: Sequence[str]
    test_files: Sequence[str]
    pull_request: int | None = None

    @cached_property
    def quotations(self) -> dict[tuple[str, ...], Kind]:
        """What may stand nowhere in a spec."""
        paths: dict[str, Kind] = dict.fromkeys(self.test_files, "hidden_test")
        paths |= dict.fromkeys(self.code_files, "reference")
        found = {words: kind for path, kind in paths.items() for words in added_code.runs(self._added[path])}
        known = {words for _, words in _occurrences(tuple(TOKEN.findall(self._parent)), found)}
        return {words: kind for words, kind in found.items() if words not in known}

    @cached_property
    def lines(self) -> dict[tuple[str, ...], bool]:
        """What may stand inside a sentence but not as a line, each with whether it is a comment's."""
        # What the tests import is a name that they need.
        imports = {line.words for path in self.test_files for line in self._added[path] if line.role == "import"}
        known = self._parent_lines | imports
        found = added_code.whole_lines(line for path in self.code_files for line in self._added[path])
        return {line.words: line.role == "comment" for line in found if line.words not in known}

    @cached_property
    def test_lines(self) -> dict[tuple[str, ...], bool]:
        """A few of these as lines are a hidden test's table of cases, though one is only an example."""
        found = (line for path in self.test_files for line in self._added[path] if line.role == "logic")
        return {line.words: False for line in found if len(line.words) > 3 and line.words not in self._parent_lines}

    @cached_property
    def _parent_lines(self) -> set[tuple[str, ...]]:
        return {tuple(TOKEN.findall(line)) for line in self._parent.split("\n")}

    @cached_property
    def _added(self) -> dict[str, list[added_code.Line]]:
        paths = (*self.test_files, *self.code_files)
        return {
            path: added_code.added_lines(
                path, project_files.read_text(self.before, path), project_files.read_text(self.after, path)
            )
            for path in paths
        }

    @cached_property
    def _parent(self) -> str:
        return "\n".join(project_files.read_text(self.before, path) for path in self._added)


def find_leaks(text: str, secrets: Solution, allowed_lines: Collection[str] = ()) -> list[Leak]:
    allowed = set(allowed_lines)
    masked = "\n".join(" " * len(line) if line.strip() in allowed else line for line in text.split("\n"))
    spans: list[tuple[int, int, Kind]] = [(*match.span(), "diff") for match in _DIFF.finditer(masked)]
    spans += [(start, end, "link") for start, end in _links(masked, secrets)]
    # A sign at the start of a line may be a mark of quoting or a part of the code, so each reading is tried.
    for reading in {masked, *(marks.sub(lambda found: " " * len(found[0]), masked) for marks in _LINE_MARKS)}:
        spans += _quotations(reading, secrets.quotations)
        spans += [(start, end, "reference") for start, end in _whole_lines(reading, secrets.lines)]
        if len(cases := list(_whole_lines(reading, secrets.test_lines))) >= _FEWEST_CASES:
            spans += [(start, end, "hidden_test") for start, end in cases]
    merged: list[tuple[int, int, Kind]] = []
    for start, end, kind in sorted(spans):
        if merged and merged[-1][2] == kind and not text[merged[-1][1] : start].strip():
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), kind)
        else:
            merged.append((start, end, kind))
    return [Leak(kind=kind, message=_WHY[kind], start=a, end=b, text=text[a:b]) for a, b, kind in merged]


def _links(text: str, secrets: Solution) -> Iterator[tuple[int, int]]:
    own = re.escape("/".join(secrets.repository.split("/")[-2:]))
    patterns = [
        rf"(?<![0-9a-f]){secrets.sha[:7]}[0-9a-f]*",
        rf"{own}{_FORGE_LINK}",
        rf"(?:[#!]|{own}/issues/|\b(?:gh|pr|(?:pull|merge) request)[ -]?)(?P<number>\d++)\b",
    ]
    numbers = {*re.findall(r"\([#!](\d+)\)", secrets.subject), str(secrets.pull_request)}
    for match in re.finditer("|".join(patterns), text, re.IGNORECASE):
        if not match["number"] or match["number"] in numbers or match["number"].startswith(secrets.sha[:7]):
            yield match.span()


def _quotations(text: str, quotations: Mapping[tuple[str, ...], Kind]) -> Iterator[tuple[int, int, Kind]]:
    matches = list(TOKEN.finditer(text))
    for at, quotation in _occurrences(tuple(match[0] for match in matches), quotations):
        start, end = matches[at].start(), matches[at + len(quotation) - 1].end()
        if not _RAISES.match(text, start, end):
            yield start, end, quotations[quotation]


def _occurrences(
    words: tuple[str, ...], quotations: Collection[tuple[str, ...]]
) -> Iterator[tuple[int, tuple[str, ...]]]:
    """Yields each place in the words at which a quotation starts, with that quotation. Each has three words or more."""
    lengths: dict[tuple[str, ...], set[int]] = {}
    for quotation in quotations:
        lengths.setdefault(quotation[:3], set()).add(len(quotation))
    for at in range(len(words)):
        for length in lengths.get(words[at : at + 3], ()):
            if (found := words[at : at + length]) in quotations:
                yield at, found


def _whole_lines(text: str, lines: Mapping[tuple[str, ...], bool]) -> Iterator[tuple[int, int]]:
    fenced = False
    for found in re.finditer(r"(?m)^.+$", text):
        fenced ^= bool(_FENCE.match(found[0]))
        is_comment = lines.get(tuple(TOKEN.findall(found[0])))
        # A comment's words may well be a description's. They are a quotation only when set as code.
        if is_comment is False or (is_comment and (fenced or _AS_CODE.match(found[0]))):
            yield found.end() - len(found[0].lstrip()), found.end()
