"""What a change adds to a file, as the words and signs by which a quotation of it can be known. Pure."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import Literal

from pygments.lexers import TextLexer, find_lexer_class_for_filename
from pygments.token import Comment, String

TOKEN = re.compile(r"""\w+|[^\w\s'"`‘’“”\\;]""")

# So many words and signs in a row are a quotation, wherever the lines break.
_RUN = 12
# A longer line is known by its start.
_LONGEST = 100
# Some lexers take quadratic time on one line. A line of more characters than this is taken as code, and not lexed.
_WIDEST = 2000
_OPENS_SIGNATURE = re.compile(r"\s*(?:(?:export|default|async)\s+)*(?:def|class|function|interface)\b|\s*@[\w.]+\s*$")
_IMPORT = re.compile(r"\s*(?:import\b|from\s+\S+\s+import\b)")
# A name, a bare call, a keyword argument or a typed field.
_NAME = re.compile(r"[\w.]+(?:\(\)?)?[,:]?|\w+=[\w.-]*,|[\w.]+: ?[\w.\[\], |]+")
# Of those, what an interface might list one to a line.
_LISTED = re.compile(r"[\w.]+[,:]?|\w+\(\)|\w+\??: ?[\w.\[\], |]*[\w\]]")
_NOT_PROSE = re.compile(r"[$=|^*+<>\[\]&]")


@dataclass(frozen=True)
class _Token:
    text: str
    in_string: bool


@dataclass(frozen=True)
class Line:
    # Lines that were added next to each other have the same hunk.
    hunk: int
    words: tuple[str, ...]
    role: Literal["logic", "comment", "import", "signature"]
    # Its tokens, less comments, docstrings, imports and signatures.
    logic: Sequence[_Token]


def added_lines(path: str, old: str, new: str) -> list[Line]:
    old, new = (text.replace("\r\n", "\n") for text in (old, new))
    hunks = _hunks(old.split("\n"), new.split("\n"))
    lines, depth = [], 0
    role: Literal["logic", "comment", "import", "signature"] = "logic"
    for row, (text, tokens) in enumerate(zip(new.split("\n"), _lexed(path, new), strict=True)):
        if tokens and not depth:
            role = "import" if _IMPORT.match(text) else "signature" if _OPENS_SIGNATURE.match(text) else "logic"
        logic = tokens
        if tokens and role != "logic":
            code = [token.text for token in tokens if not token.in_string]
            depth = max(0, depth + code.count("(") - code.count(")"))
            # A body on the signature's own line is still logic.
            body = re.search(r"\)\s*+(?:->[^:]{1,300})?[:{]\s*+(\S.*)", text) if not depth else None
            logic = [_Token(word, False) for word in TOKEN.findall(body[1].partition("#")[0])] if body else []
        if row in hunks:
            lines.append(Line(hunks[row], tuple(TOKEN.findall(text)), role if tokens else "comment", logic))
    return lines


def runs(lines: Iterable[Line]) -> Iterator[tuple[str, ...]]:
    """Each line of logic, and each run within a hunk's logic."""
    for _, hunk in groupby(lines, key=lambda line: line.hunk):
        tokens: list[_Token] = []
        for line in hunk:
            tokens += line.logic
            words = tuple(token.text for token in line.logic)
            if len(words) >= 3 and _is_code(line.logic, 2) and not _matches(_NAME, words):
                yield words[:_LONGEST]
        for at in range(len(tokens) - _RUN + 1):
            if _is_code(tokens[at : at + _RUN], 4):
                yield tuple(token.text for token in tokens[at : at + _RUN])


def whole_lines(lines: Iterable[Line]) -> Iterator[Line]:
    """Those that show a hunk to have been pasted: all but names, signatures and messages."""
    for line in lines:
        is_long_enough = sum(word[0].isalnum() or word[0] == "_" for word in line.words) >= 2
        is_message = _is_only_a_string(line.logic) and not _NOT_PROSE.search("".join(line.words))
        if is_long_enough and line.role != "signature" and not is_message and not _matches(_LISTED, line.words):
            yield line


def _hunks(old: Sequence[str], new: Sequence[str]) -> dict[int, int]:
    """Returns, for each added row, the first row of its hunk.

    This is Heckel's method, which takes linear time. A line that each side has once is unchanged, and so are the equal
    lines next to an unchanged one. The places before the first line and after the last count as unchanged lines.
    """
    in_old, in_new = Counter(old), Counter(new)
    old_rows = {line: row for row, line in enumerate(old)}
    was_at = {row: old_rows[line] for row, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    was_at |= {-1: -1, len(new): len(old)}
    taken = set(was_at.values())
    for rows, step in ((range(len(new)), 1), (range(len(new) - 1, -1, -1), -1)):
        for row in rows:
            if row not in was_at and row - step in was_at:
                beside = was_at[row - step] + step
                if beside not in taken and old[beside] == new[row]:
                    was_at[row] = beside
                    taken.add(beside)
    hunks: dict[int, int] = {}
    for row in range(len(new)):
        if row not in was_at:
            hunks[row] = hunks.get(row - 1, row)
    return hunks


def _matches(name: re.Pattern[str], words: Sequence[str]) -> bool:
    has_spaces = any(one.isidentifier() and other.isidentifier() for one, other in pairwise(words))
    return not has_spaces and bool(name.fullmatch("".join(words).replace(":", ": ").strip()))


def _is_only_a_string(tokens: Sequence[_Token]) -> bool:
    code = [token.text for token in tokens if not token.in_string]
    return len(code) < len(tokens) and bool(re.fullmatch(r"[_f(),]*", "".join(code)))


def _is_code(tokens: Sequence[_Token], fewest: int) -> bool:
    """A message's exact text may be given, and plain words may be a coincidence."""
    code = [token.text for token in tokens if not token.in_string]
    signs = [word for word in code if not word[0].isalnum() and word[0] not in "_.,"]
    if len(code) < fewest or _is_only_a_string(tokens):
        return False
    return bool(signs or code[0] in ("return", "raise", "assert"))


def _lexed(path: str, source: str) -> list[list[_Token]]:
    """Each line's tokens, less comments and docstrings. A regular expression is code, not a string."""
    texts = source.split("\n")
    lines = [[_Token(word, False) for word in TOKEN.findall(text)] if len(text) > _WIDEST else [] for text in texts]
    source = "\n".join("" if len(text) > _WIDEST else text for text in texts)
    lexer, row = (find_lexer_class_for_filename(path) or TextLexer)(), 0
    for _, kind, value in lexer.get_tokens_unprocessed(source):
        for offset, piece in enumerate(value.split("\n")):
            if kind not in String.Doc and (kind not in Comment or kind in Comment.Preproc):
                in_string = kind in String and kind not in String.Regex
                lines[row + offset] += [_Token(word, in_string) for word in TOKEN.findall(piece)]
        row += value.count("\n")
    return lines
