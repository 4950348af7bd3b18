"""Reduces the code that a commit adds to sequences of tokens, by which a quotation of it can be recognised."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby, pairwise

from pygments.lexers import TextLexer, find_lexer_class_for_filename
from pygments.token import Comment, String

from benchmarks.tasks.source_code.changed_files import added_rows

# A token is a word or a sign. Quotes, backslashes and semicolons are not tokens.
TOKEN = re.compile(r"""\w+|[^\w\s'"`‘’“”\\;]""")

# This many tokens in a row are a quotation, wherever the lines break.
_RUN_LENGTH = 12
# A line with more tokens is recognised by its start.
_MAX_LINE_TOKENS = 100
# Some lexers take quadratic time on one line. A line with more characters is taken as code, and is not lexed.
_MAX_LEXED_LINE_LENGTH = 2000
_OPENS_SIGNATURE = re.compile(r"\s*(?:(?:export|default|async)\s+)*(?:def|class|function|interface)\b|\s*@[\w.]+\s*$")
# In Go, a declaration at the top level. Its group is a function's body, where that is on the same line.
_GO_SIGNATURE = re.compile(r"func [^{]*+(?:\{\}[^{]*+)*+(?:\{\s*+(\S.*))?|type \w+(?:\[.*\])? (?:struct|interface) \{$")
# In Java or Kotlin, a declaration whose body starts on the next line.
_JVM_SIGNATURE = re.compile(r"\s*+(?:public|protected|(?:[a-z]++ ){0,3}fun) [^=;{]*+\{\s*+$")
_IMPORT = re.compile(r"\s*(?:import\b|from\s+\S+\s+import\b)")
_BODY_AFTER_SIGNATURE = re.compile(r"\)\s*+(?:->[^:]{1,300})?[:{]\s*+(\S.*)")
# A name, a bare call, a keyword argument or a typed field.
_BARE_NAME = re.compile(r"[\w.]+(?:\(\)?)?[,:]?|\w+=[\w.-]*,|[\w.]+: ?[\w.\[\], |]+")
# The forms of a name that a description of an interface might list one to a line.
_LISTED_NAME = re.compile(r"[\w.]+[,:]?|\w+\(\)|\w+\??: ?[\w.\[\], |]*[\w\]]")
_RUST_IMPORT = re.compile(r"\s*(?:pub )?use \w+::")
_RUST_SIGNATURE = re.compile(
    r'\s*(?:pub(?:\(\w+\))? )?(?:(?:const|async|unsafe|extern "C") )*fn \w+[(<]'
    r"|\s*pub(?:\(\w+\))? (?:struct|enum|trait) |\s*impl(?:<| [\w:]+(?:<| for | \{))"
)
_NOT_PROSE = re.compile(r"[$=|^*+<>\[\]&]")

Tokens = tuple[str, ...]


class Role(Enum):
    """The kind of a source line, as the leak check sees it: logic, a comment, an import or a signature."""

    LOGIC = auto()
    # A comment, a docstring or a blank line.
    COMMENT = auto()
    IMPORT = auto()
    SIGNATURE = auto()


@dataclass(frozen=True)
class _Token:
    text: str
    in_string: bool


@dataclass(frozen=True)
class AddedLine:
    """A line that a commit adds to a file."""

    # Lines that were added next to each other have the same hunk.
    hunk: int
    text: str
    tokens: Tokens
    role: Role
    # The line's tokens without comments, docstrings, imports and signatures.
    logic: Sequence[_Token]


def added_lines(path: str, old: str, new: str) -> list[AddedLine]:
    """Returns the lines that the new text of a file adds to its old text."""
    old_lines = old.replace("\r\n", "\n").split("\n")
    new_lines = new.replace("\r\n", "\n").split("\n")
    hunks = added_rows(old_lines, new_lines)
    added = []
    role = Role.LOGIC
    # An import or a signature goes on until its brackets close.
    open_brackets = 0
    for row, (text, tokens) in enumerate(zip(new_lines, _lex(path, new_lines, max(hunks, default=-1)), strict=True)):
        if tokens and not open_brackets:
            role = _role_of(text)
        logic = tokens
        if tokens and role != Role.LOGIC:
            code = _outside_strings(tokens)
            open_brackets = max(0, open_brackets + code.count("(") - code.count(")"))
            logic = [] if open_brackets else _body_on_signature_line(text)
        if row in hunks:
            added.append(
                AddedLine(hunks[row], text, tuple(TOKEN.findall(text)), role if tokens else Role.COMMENT, logic)
            )
    return added


def quotable_sequences(lines: Iterable[AddedLine]) -> Iterator[Tokens]:
    """Yields the token sequences of a commit's added code that count as a leak wherever a spec contains them.

    They are the code of each added line, and each long stretch of consecutive code tokens within a hunk.
    """
    for _, hunk in groupby(lines, key=lambda line: line.hunk):
        hunk_logic: list[_Token] = []
        for line in hunk:
            hunk_logic += line.logic
            tokens = tuple(token.text for token in line.logic)
            if len(tokens) >= 3 and _is_code(line.logic, min_tokens=2) and not _is_name(_BARE_NAME, tokens):
                yield tokens[:_MAX_LINE_TOKENS]
        for start in range(len(hunk_logic) - _RUN_LENGTH + 1):
            run = hunk_logic[start : start + _RUN_LENGTH]
            if _is_code(run, min_tokens=4):
                yield tuple(token.text for token in run)


def quotable_lines(lines: Iterable[AddedLine]) -> Iterator[AddedLine]:
    """Yields the added lines that count as pasted code if a spec has them as whole lines.

    Lines that are only a name, a function's signature or a message's text are left out.
    """
    for line in lines:
        word_count = sum(token[0].isalnum() or token[0] == "_" for token in line.tokens)
        is_message = _is_only_a_string(line.logic) and not _NOT_PROSE.search("".join(line.tokens))
        if (
            word_count >= 2
            and line.role != Role.SIGNATURE
            and not is_message
            and not _is_name(_LISTED_NAME, line.tokens)
        ):
            yield line


def _role_of(text: str) -> Role:
    if _RUST_SIGNATURE.match(text) or _JVM_SIGNATURE.match(text):
        return Role.SIGNATURE
    if _IMPORT.match(text) or _RUST_IMPORT.match(text):
        return Role.IMPORT
    return Role.SIGNATURE if _OPENS_SIGNATURE.match(text) or _GO_SIGNATURE.match(text) else Role.LOGIC


def _body_on_signature_line(text: str) -> list[_Token]:
    """Returns the tokens of a function's body where that is on the same line as its signature."""
    if go_signature := _GO_SIGNATURE.match(text):
        return _as_code((go_signature[1] or "").removesuffix("}"))
    body = _BODY_AFTER_SIGNATURE.search(text)
    return _as_code(body[1].partition("#")[0]) if body else []


def _is_name(pattern: re.Pattern[str], tokens: Sequence[str]) -> bool:
    has_spaces = any(left.isidentifier() and right.isidentifier() for left, right in pairwise(tokens))
    return not has_spaces and bool(pattern.fullmatch("".join(tokens).replace(":", ": ").strip()))


def _is_only_a_string(tokens: Sequence[_Token]) -> bool:
    code = _outside_strings(tokens)
    return len(code) < len(tokens) and bool(re.fullmatch(r"[_f(),]*", "".join(code)))


def _is_code(tokens: Sequence[_Token], min_tokens: int) -> bool:
    """Tells whether a sequence of tokens is plainly code, and not just a string or ordinary words.

    Those two are no sign of a leak: a spec may quote a message's text, and ordinary words may match by chance.
    """
    code = _outside_strings(tokens)
    if len(code) < min_tokens or _is_only_a_string(tokens):
        return False
    has_signs = any(not token[0].isalnum() and token[0] not in "_.," for token in code)
    return has_signs or code[0] in ("return", "raise", "assert")


def _outside_strings(tokens: Sequence[_Token]) -> list[str]:
    return [token.text for token in tokens if not token.in_string]


def _as_code(text: str) -> list[_Token]:
    return [_Token(token, in_string=False) for token in TOKEN.findall(text)]


def _lex(path: str, lines: Sequence[str], last_row: int) -> list[list[_Token]]:
    """Returns each line's tokens, without comments and docstrings. A regular expression is code, not a string.

    Lexing is slow, so it stops after `last_row`.
    """
    tokens = [_as_code(line) if len(line) > _MAX_LEXED_LINE_LENGTH else [] for line in lines]
    source = "\n".join("" if len(line) > _MAX_LEXED_LINE_LENGTH else line for line in lines)
    lexer = (find_lexer_class_for_filename(path) or TextLexer)()
    row = 0
    for _, kind, value in lexer.get_tokens_unprocessed(source):
        if row > last_row:
            break
        is_comment = kind in String.Doc or (kind in Comment and kind not in Comment.Preproc)
        if not is_comment:
            in_string = kind in String and kind not in String.Regex
            for offset, piece in enumerate(value.split("\n")):
                tokens[row + offset] += [_Token(token, in_string) for token in TOKEN.findall(piece)]
        row += value.count("\n")
    return tokens
