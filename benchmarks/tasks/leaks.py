"""The leak check: does a spec give the answer away? Deterministic and pure.

Code is compared as words and signs, so white space, quoting and fences make no difference.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from itertools import pairwise
from typing import Literal

from pygments.lexers import TextLexer, find_lexer_class_for_filename
from pygments.token import Comment, String

from fullbench.values import Value

Kind = Literal["reference", "hidden_test", "diff", "link"]

# So many words and signs in a row are a quotation, wherever the lines break.
_RUN = 12
_TOKEN = re.compile(r"""\w+|[^\w\s'"`‘’“”\\;]""")
_QUOTE_MARKS = r"(?m)^[ \t]*(?:>[ \t]*)*(?:```\w*)?"
_LINE_MARKS = (re.compile(_QUOTE_MARKS), re.compile(rf"{_QUOTE_MARKS}[+-]?"))
_DIFF = re.compile(r"(?m)^[ \t>]*(?:diff --git .*|@@ -\d.*@@.*|--- .*\n[ \t>]*\+\+\+ .*|```(?:diff|patch)\b)")
_FORGE_LINK = r"/(?:-/)?(?:commits?|pulls?|merge_requests|compare)/[\w.]+"
_OPENS_SIGNATURE = re.compile(r"\s*(?:(?:export|default|async)\s+)*(?:def|class|function|interface)\b")
_IMPORT = re.compile(r"\s*(?:import\b|from\s+\S+\s+import\b|@[\w.]+\s*$)")
# A name, a bare call, a keyword argument or a typed field.
_NAME = re.compile(r"[\w.]+(?:\(\)?)?[,:]?|\w+=[\w.-]*,|[\w.]+: ?[\w.\[\], |]+")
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
class _Token:
    text: str
    in_string: bool


@dataclass(frozen=True)
class Secrets:
    """What a spec must not give away."""

    sha: str
    repository: str
    subject: str
    before: Mapping[str, bytes]
    after: Mapping[str, bytes]
    code_files: Sequence[str]
    test_files: Sequence[str]

    @cached_property
    def quotations(self) -> dict[tuple[str, ...], Kind]:
        paths: dict[str, Kind] = dict.fromkeys(self.test_files, "hidden_test")
        paths |= dict.fromkeys(self.code_files, "reference")
        old = {path: _decode(self.before.get(path, b"")) for path in paths}
        known = f" {' '.join(_TOKEN.findall(' '.join(old.values())))} "
        return {
            quotation: kind
            for path, kind in paths.items()
            for quotation in _quotable(path, old[path], _decode(self.after.get(path, b"")))
            if f" {' '.join(quotation)} " not in known
        }


def find(text: str, secrets: Secrets, allowed_lines: Collection[str] = ()) -> list[Leak]:
    masked = "\n".join(" " * len(line) if line.strip() in allowed_lines else line for line in text.split("\n"))
    spans: list[tuple[int, int, Kind]] = [(*match.span(), "diff") for match in _DIFF.finditer(masked)]
    spans += [(start, end, "link") for start, end in _links(masked, secrets)]
    # A sign at the start of a line may be a mark of quoting or a part of the code, so each reading is tried.
    for reading in {masked, *(marks.sub(lambda found: " " * len(found[0]), masked) for marks in _LINE_MARKS)}:
        spans += _quotations(reading, secrets.quotations)
    merged: list[tuple[int, int, Kind]] = []
    for start, end, kind in sorted(spans):
        if merged and merged[-1][2] == kind and not text[merged[-1][1] : start].strip():
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]), kind)
        else:
            merged.append((start, end, kind))
    return [Leak(kind=kind, message=_WHY[kind], start=a, end=b, text=text[a:b]) for a, b, kind in merged]


def _links(text: str, secrets: Secrets) -> Iterator[tuple[int, int]]:
    own = re.escape("/".join(secrets.repository.split("/")[-2:]))
    patterns = [rf"(?<![0-9a-f]){secrets.sha[:7]}[0-9a-f]*", rf"{own}{_FORGE_LINK}"]
    patterns += [rf"[#!]{number}\b" for number in re.findall(r"\([#!](\d+)\)", secrets.subject)]
    return (match.span() for match in re.finditer("|".join(patterns), text, re.IGNORECASE))


def _quotations(text: str, quotations: Mapping[tuple[str, ...], Kind]) -> Iterator[tuple[int, int, Kind]]:
    matches = list(_TOKEN.finditer(text))
    words = tuple(match[0] for match in matches)
    for length in {len(quotation) for quotation in quotations}:
        for at in range(len(words) - length + 1):
            if kind := quotations.get(words[at : at + length]):
                yield matches[at].start(), matches[at + length - 1].end(), kind


def _quotable(path: str, old: str, new: str) -> Iterator[tuple[str, ...]]:
    """Each added line of logic that is shorter than a run, and each run within the added logic."""
    lines = _logic(path, new)
    for tag, _, _, first, last in SequenceMatcher(None, old.split("\n"), new.split("\n")).get_opcodes():
        added = lines[first:last] if tag in ("insert", "replace") else []
        for line in added:
            words = tuple(token.text for token in line)
            is_name = _NAME.fullmatch("".join(words).replace(":", ": ").strip())
            if 3 <= len(words) < _RUN and _is_code(line, 2) and not (is_name and _no_spaces(words)):
                yield words
        tokens = [token for line in added for token in line]
        for at in range(len(tokens) - _RUN + 1):
            if _is_code(tokens[at : at + _RUN], 4):
                yield tuple(token.text for token in tokens[at : at + _RUN])


def _no_spaces(words: Sequence[str]) -> bool:
    return not any(one.isidentifier() and other.isidentifier() for one, other in pairwise(words))


def _is_code(tokens: Sequence[_Token], fewest: int) -> bool:
    """A message's exact text may be given, and plain words may be a coincidence."""
    code = [token.text for token in tokens if not token.in_string]
    signs = [word for word in code if not word[0].isalnum() and word[0] not in "_.,"]
    is_only_a_message = len(code) < len(tokens) and re.fullmatch(r"[_f(),]*", "".join(code))
    return len(code) >= fewest and not is_only_a_message and bool(signs or code[0] in ("return", "raise", "assert"))


def _logic(path: str, source: str) -> list[list[_Token]]:
    """Each line's tokens, less comments, docstrings, imports and signatures."""
    lines: list[list[_Token]] = [[] for _ in source.split("\n")]
    lexer, row = (find_lexer_class_for_filename(path) or TextLexer)(), 0
    for _, kind, value in lexer.get_tokens_unprocessed(source):
        for offset, piece in enumerate(value.split("\n")):
            if kind not in String.Doc and (kind not in Comment or kind in Comment.Preproc):
                lines[row + offset] += [_Token(word, kind in String) for word in _TOKEN.findall(piece)]
        row += value.count("\n")
    depth = 0
    for number, text in enumerate(source.split("\n")):
        if lines[number] and (depth or _OPENS_SIGNATURE.match(text) or _IMPORT.match(text)):
            code = [token.text for token in lines[number] if not token.in_string]
            depth = max(0, depth + code.count("(") - code.count(")"))
            # A body on the signature's own line is still logic.
            body = re.search(r"\)(?:\s*->[^:]+)?\s*[:{]\s*(\S.*)", text) if not depth else None
            lines[number] = [_Token(word, False) for word in _TOKEN.findall(body[1].partition("#")[0])] if body else []
    return lines


def _decode(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
