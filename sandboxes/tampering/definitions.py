"""Finds the functions, classes and constants of a source file in any language, by their indentation."""

from __future__ import annotations

import re
from typing import NamedTuple

_KEYWORDS = frozenset(("if", "for", "while", "switch", "catch", "return", "with", "else", "elif", "function", "do"))
# The first line of a definition. Each pattern captures the name.
_HEADERS = tuple(
    re.compile(pattern)
    for pattern in (
        r"#\s*define\s+(\w+)",
        r"^(?:[a-z]+(?:\(\w+\))?\s+){0,3}(?:def|class|function\*?|func|fn|fun|macro_rules!)\s+(?:\([^()]*\)\s*|self\.)?([\w$]+)",
        # A function that is assigned to a name, or is a property's value.
        r"^(?:export\s+)?(?:(?:const|let|var)\s+)?(?:[\w$]+\.){0,3}([\w$]+)\s*[:=]\s*(?:async\s+)?"
        r"(?:function\b|lambda\b|(?:\([^()]*\)|[\w$]+)\s*(?::[^=]{1,80})?=>)",
        # A method, or a function of C, Java or the shell.
        r"^(?:[\w<>\[\],*]+\s+){0,6}\*{0,9}([\w$]+)\s*\([^()]*\)\s*(?::[^{;]{1,80}|throws [\w, ]{1,80})?\{",
    )
)
# These count only at the top level of a file.
_TOP_LEVEL_HEADERS = (
    re.compile(r"^(?:export\s+)?(?:(?:const|let|var)\s+)?(?:(?:module\.)?exports\.)?([\w$]+)\s*(?::[^=]{1,80})?=(?!=)"),
    re.compile(r"^(?!(?:return|import|from|export|assert|await|with|if|for|new)\b)(?:\w+\s+){1,6}\**(\w+)\([^;]*$"),
)
# A line that belongs to a definition although it is indented no further than the header.
_CONTINUATION = re.compile(r"[{})\]]|end\b")
_MAX_HEADER_LENGTH = 400
_MAX_NESTING = 8


class Definition(NamedTuple):
    """A named function, class or constant, with its decorators."""

    name: str
    # Its lines, counted from 0, are those from `start` up to but not including `end`.
    start: int
    end: int
    is_top_level: bool
    text: str


def find(source: str) -> list[Definition]:
    """Returns the definitions in source order, nested ones included."""
    lines = source.split("\n")
    # A blank line has no indent.
    indents = [len(line) - len(line.lstrip()) if line.strip() else None for line in lines]
    definitions = []
    enclosing_ends: list[int] = []
    for row, indent in enumerate(indents):
        enclosing_ends = [end for end in enclosing_ends if end > row]
        if indent is None or len(enclosing_ends) > _MAX_NESTING:
            continue
        name = _defined_name(lines[row].strip()[:_MAX_HEADER_LENGTH], indent == 0)
        if not name:
            continue
        start = row
        while start and indents[start - 1] == indent and lines[start - 1].lstrip().startswith("@"):
            start -= 1
        end = _end_of_block(lines, indents, row, indent)
        enclosing_ends.append(end)
        definitions.append(Definition(name, start, end, indent == 0, "\n".join(lines[start:end])))
    return definitions


def _end_of_block(lines: list[str], indents: list[int | None], header_row: int, header_indent: int) -> int:
    """Returns the row after the last line that belongs to the block under a header."""
    end = header_row + 1
    for row in range(header_row + 1, len(lines)):
        indent = indents[row]
        if indent is None:
            continue
        if indent < header_indent or (indent == header_indent and not _CONTINUATION.match(lines[row], indent)):
            break
        end = row + 1
    return end


def _defined_name(line: str, is_top_level: bool) -> str:
    for header in (*_HEADERS, *(_TOP_LEVEL_HEADERS if is_top_level else ())):
        match = header.match(line)
        if match and match[1] not in _KEYWORDS:
            return match[1]
    return ""
