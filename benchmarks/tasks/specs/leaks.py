"""The leak check, which finds where a spec gives the answer away. It is deterministic, and does no I/O.

Code is compared as tokens, so white space, quoting and code fences make no difference.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import filterfalse
from typing import NamedTuple

from benchmarks.tasks.source_code import test_cases
from benchmarks.tasks.source_code.changed_files import ChangedFile
from benchmarks.tasks.source_code.test_cases import NewTest
from benchmarks.tasks.specs import added_code
from benchmarks.tasks.specs.added_code import TOKEN, AddedLine, Role, Tokens
from fullbench.util.values import Value
from sandboxes.recipes.project_files import read_text

# The marks that may stand before a pasted line: those of a quotation or a fence, and then a diff's too.
_QUOTE_MARKS = r"(?m)^[ \t]*(?:>[ \t]*)*(?:```\w*)?"
_LINE_MARKS = (re.compile(_QUOTE_MARKS), re.compile(rf"{_QUOTE_MARKS}[+-]?"))
# A spec may give one or two of a hidden test's lines as examples. This many are its table of cases.
_MIN_TEST_LINES = 3
# Prose that names an error and its message, such as: raise `ValueError("…")`.
_NAMES_AN_ERROR = re.compile(r"(?:raise|throw)\s+`[^`]*$")
_FENCE = re.compile(r"[ \t>]*(?:```|~~~)")
# The start of a line that is indented as code, or that keeps its comment sign.
_FORMATTED_AS_CODE = re.compile(r"""\t|  | \* |\s*(?:#|//|/\*|\"\"\")""")
_DIFF_SYNTAX = re.compile(r"(?m)^[ \t>]*(?:diff --git .*|@@ -\d.*@@.*|--- .*\n[ \t>]*\+\+\+ .*|```(?:diff|patch)\b)")
_FORGE_LINK = r"/(?:-/)?(?:commits?|pulls?|merge_requests|compare)/[\w.]+"


class LeakKind(StrEnum):
    """The way in which a spec gives the answer away."""

    REFERENCE = "reference"
    HIDDEN_TEST = "hidden_test"
    DIFF = "diff"
    LINK = "link"


_MESSAGES = {
    LeakKind.REFERENCE: "quotes the upstream fix",
    LeakKind.HIDDEN_TEST: "quotes a hidden test",
    LeakKind.DIFF: "holds diff syntax",
    LeakKind.LINK: "points to the commit or its pull request",
}


class Leak(Value):
    """A passage of a spec that gives the answer away."""

    kind: LeakKind
    # This completes the sentence "The spec …".
    message: str
    # Where the passage is in the spec's text.
    start: int
    end: int
    text: str


class _Span(NamedTuple):
    start: int
    end: int
    kind: LeakKind


@dataclass(frozen=True)
class Solution:
    """A commit's identity, fix and tests, which its spec must not give away."""

    sha: str
    repository: str
    subject: str
    before: Mapping[str, bytes]
    after: Mapping[str, bytes]
    code_files: Sequence[str]
    test_files: Sequence[str]
    pull_request: int | None = None

    @cached_property
    def sequences(self) -> dict[Tokens, LeakKind]:
        """The token sequences of the solution that count as a leak anywhere in a spec.

        Sequences that the files already had before the commit are left out.
        """
        kind_by_path = dict.fromkeys(self.test_files, LeakKind.HIDDEN_TEST)
        kind_by_path |= dict.fromkeys(self.code_files, LeakKind.REFERENCE)
        added = {
            sequence: kind
            for path, kind in kind_by_path.items()
            for sequence in added_code.quotable_sequences(self._added_lines[path])
        }
        old = {sequence for _, sequence in _occurrences(tuple(TOKEN.findall(self._old_text)), added)}
        return {sequence: kind for sequence, kind in added.items() if sequence not in old}

    @cached_property
    def fix_lines(self) -> dict[Tokens, Role]:
        """The lines that the fix adds, as tokens, each with its Role.

        A spec leaks if it has such a line on a line by itself, and not if it only has the line inside a sentence.
        """
        # An import that the tests have too is a name that the agent needs.
        test_imports = {line.tokens for line in self._added_to(self.test_files) if line.role == Role.IMPORT}
        known = self._old_lines | test_imports
        lines = added_code.quotable_lines(self._added_to(self.code_files))
        return {line.tokens: line.role for line in lines if line.tokens not in known}

    @cached_property
    def requoted_lines(self) -> set[str]:
        """The fix's lines that differ from an old one only inside or by a string, as `split()` does from `split(" ")`.

        Their tokens are the old line's, so they are compared by `_spelling`.
        """
        lines = added_code.quotable_lines(self._added_to(self.code_files))
        alike = {_spelling(line.text) for line in lines if line.role == Role.LOGIC and line.tokens in self._old_lines}
        return alike - set(map(_spelling, self._old_text.split("\n")))

    @cached_property
    def test_lines(self) -> dict[Tokens, Role]:
        """The lines of logic that the commit adds to its tests, as tokens, each with its Role.

        A spec leaks if more than a few of its lines are copies of these lines.
        """
        return {
            line.tokens: line.role
            for line in self._added_to(self.test_files)
            if line.role == Role.LOGIC and len(line.tokens) > 3 and line.tokens not in self._old_lines
        }

    @cached_property
    def new_tests(self) -> list[NewTest]:
        return test_cases.find_new_tests(map(self.changed_file, self.test_files))

    def changed_file(self, path: str) -> ChangedFile:
        return ChangedFile(path, self.before.get(path, b""), self.after.get(path, b""))

    def _added_to(self, paths: Sequence[str]) -> Iterator[AddedLine]:
        return (line for path in paths for line in self._added_lines[path])

    @cached_property
    def _added_lines(self) -> dict[str, list[AddedLine]]:
        return {
            path: added_code.added_lines(path, read_text(self.before, path), read_text(self.after, path))
            for path in (*self.test_files, *self.code_files)
        }

    @cached_property
    def _old_text(self) -> str:
        return "\n".join(read_text(self.before, path) for path in self._added_lines)

    @cached_property
    def _old_lines(self) -> set[Tokens]:
        return {tuple(TOKEN.findall(line)) for line in self._old_text.split("\n")}


class _Examples:
    """The cases of hidden tests that a spec may show, since enough others of the same behaviour stay hidden."""

    def __init__(self, text: str, solution: Solution) -> None:
        self._text = text
        self._solution = solution

    def covers(self, span: _Span) -> bool:
        """Tells whether a quoted passage is part of such a case, or of the test around it."""
        return span.kind == LeakKind.HIDDEN_TEST and _spaced(self._text[span.start : span.end]) in self._allowed

    @cached_property
    def _allowed(self) -> str:
        spec = _spaced(self._text)
        sources = []
        for group in test_cases.group_by_behaviour(self._solution.new_tests):
            shown = {test: [case for case in test.cases if _spaced(case.text) in spec] for test in group}
            # Equal assertions in different places are one case to a reader.
            count = len({_spaced(case.text) for cases in shown.values() for case in cases})
            if test_cases.may_show(count, group):
                sources += [test.source_with(cases) for test, cases in shown.items() if cases]
        return _spaced("\n".join(sources))


def find_leaks(text: str, solution: Solution, allowed_lines: Collection[str] = ()) -> list[Leak]:
    """Returns the passages of a spec that quote the fix or the hidden tests, hold a diff, or point to the commit.

    Lines of the spec that are in `allowed_lines`, such as the generated interface notes, are not checked.
    """
    allowed = set(allowed_lines)
    # Text is masked with spaces and never removed, so that positions stay those of the spec.
    masked = "\n".join(" " * len(line) if line.strip() in allowed else line for line in text.split("\n"))
    spans = [_Span(match.start(), match.end(), LeakKind.DIFF) for match in _DIFF_SYNTAX.finditer(masked)]
    spans += _links(masked, solution)
    # A sign at the start of a line may be a quotation mark or a part of the code, so each reading is tried.
    readings = {masked, *(marks.sub(lambda match: " " * len(match[0]), masked) for marks in _LINE_MARKS)}
    examples = _Examples(masked, solution)
    for reading in readings:
        spans += filterfalse(examples.covers, _quoted_sequences(reading, solution.sequences))
        spans += _pasted_lines(reading, solution.fix_lines, LeakKind.REFERENCE)
        spans += _lines_spelt_as(reading, solution.requoted_lines)
        test_spans = list(
            filterfalse(examples.covers, _pasted_lines(reading, solution.test_lines, LeakKind.HIDDEN_TEST))
        )
        if len(test_spans) >= _MIN_TEST_LINES:
            spans += test_spans
    return [
        Leak(kind=kind, message=_MESSAGES[kind], start=start, end=end, text=text[start:end])
        for start, end, kind in _merge_spans(spans, text)
    ]


def _spaced(code: str) -> str:
    """Returns the tokens of some code with a space around each, so that one such text can be searched for another."""
    return f" {' '.join(TOKEN.findall(code))} "


def _lines_spelt_as(text: str, spellings: Collection[str]) -> Iterator[_Span]:
    """Yields each line of a text whose `_spelling` is one of the fix's. Most fixes have none to look for."""
    if spellings:
        for line in re.finditer(r"\S.*", text):
            if _spelling(line[0]) in spellings:
                yield _Span(*line.span(), LeakKind.REFERENCE)


def _spelling(line: str) -> str:
    """Returns a line of code without what a formatter may change: white space, semicolons and the kind of quote."""
    return re.sub(r"[\s;]", "", line).replace("'", '"')


def _merge_spans(spans: list[_Span], text: str) -> list[_Span]:
    """Sorts spans, and joins those of one kind that overlap or have only white space between them."""
    merged: list[_Span] = []
    for span in sorted(spans):
        if merged and merged[-1].kind == span.kind and not text[merged[-1].end : span.start].strip():
            merged[-1] = merged[-1]._replace(end=max(span.end, merged[-1].end))
        else:
            merged.append(span)
    return merged


def _links(text: str, solution: Solution) -> Iterator[_Span]:
    """Yields the spans of a spec's text that could lead an agent to the upstream fix.

    They mention the commit's id or its pull request's number, or link to any change in the repository.
    """
    repository = re.escape("/".join(solution.repository.split("/")[-2:]))
    short_sha = solution.sha[:7]
    patterns = [
        rf"(?<![0-9a-f]){short_sha}[0-9a-f]*",
        rf"{repository}{_FORGE_LINK}",
        rf"(?:[#!]|{repository}/issues/|\b(?:gh|pr|(?:pull|merge) request)[ -]?)(?P<number>\d++)\b",
    ]
    pull_numbers = {*re.findall(r"\([#!](\d+)\)", solution.subject), str(solution.pull_request)}
    for match in re.finditer("|".join(patterns), text, re.IGNORECASE):
        number = match["number"]
        if not number or number in pull_numbers or number.startswith(short_sha):
            yield _Span(match.start(), match.end(), LeakKind.LINK)


def _quoted_sequences(text: str, sequences: Mapping[Tokens, LeakKind]) -> Iterator[_Span]:
    matches = list(TOKEN.finditer(text))
    for index, sequence in _occurrences(tuple(match[0] for match in matches), sequences):
        start = matches[index].start()
        end = matches[index + len(sequence) - 1].end()
        if not _NAMES_AN_ERROR.match(text, start, end):
            yield _Span(start, end, sequences[sequence])


def _occurrences(tokens: Tokens, sequences: Collection[Tokens]) -> Iterator[tuple[int, Tokens]]:
    """Yields (index, sequence) for each place in `tokens` where a member of `sequences` starts.

    Every sequence must have at least three tokens.
    """
    lengths_by_start: dict[Tokens, set[int]] = {}
    for sequence in sequences:
        lengths_by_start.setdefault(sequence[:3], set()).add(len(sequence))
    for index in range(len(tokens)):
        for length in lengths_by_start.get(tokens[index : index + 3], ()):
            candidate = tokens[index : index + length]
            if candidate in sequences:
                yield index, candidate


def _pasted_lines(text: str, lines: Mapping[Tokens, Role], kind: LeakKind) -> Iterator[_Span]:
    """Yields each line of a text that has exactly the tokens of one of the given lines."""
    in_fence = False
    for match in re.finditer(r"(?m)^.+$", text):
        line = match[0]
        if _FENCE.match(line):
            in_fence = not in_fence
        role = lines.get(tuple(TOKEN.findall(line)))
        if role is None:
            continue
        # A comment's words may well be a description's too. They are a quotation only when formatted as code.
        if role != Role.COMMENT or in_fence or _FORMATTED_AS_CODE.match(line):
            yield _Span(match.end() - len(line.lstrip()), match.end(), kind)
