"""Finding the functions, classes and constants of a source file in any language, by their indentation."""

from __future__ import annotations

import re
from typing import NamedTuple

_NOT_NAMES = frozenset(("if", "for", "while", "switch", "catch", "return", "with", "else", "elif", "function", "do"))
_HEADERS = tuple(
    re.compile(pattern)
    for pattern in (
        r"#\s*define\s+(\w+)",
        r"(?:[a-z]+(?:\(\w+\))?\s+){0,3}(?:def|class|function\*?|func|fn|fun|macro_rules!)\s+(?:\([^()]*\)\s*|self\.)?([\w$]+)",
        # A function that is assigned to a name, or is a property's value.
        r"(?:export\s+)?(?:(?:const|let|var)\s+)?(?:[\w$]+\.){0,3}([\w$]+)\s*[:=]\s*(?:async\s+)?"
        r"(?:function\b|lambda\b|(?:\([^()]*\)|[\w$]+)\s*(?::[^=]{1,80})?=>)",
        # A method, or a function of C, Java or the shell.
        r"(?:[\w<>\[\],*]+\s+){0,6}\**([\w$]+)\s*\([^()]*\)\s*(?::[^{;]{1,80}|throws [\w, ]{1,80})?\{",
    )
)
# These count only at the top level of a file.
_TOP_HEADERS = (
    re.compile(r"(?:export\s+)?(?:(?:const|let|var)\s+)?(?:(?:module\.)?exports\.)?([\w$]+)\s*(?::[^=]{1,80})?=(?!=)"),
    re.compile(r"(?!(?:return|import|from|export|assert|await|with|if|for|new)\b)(?:\w+\s+){1,6}\**(\w+)\([^;]*$"),
)
_CONTINUES = re.compile(r"[{})\]]|end\b")
_LONGEST_HEADER = 400
_DEEPEST = 8


class Definition(NamedTuple):
    name: str
    # Its lines, counted from 0, are those from `start` up to but not including `end`.
    start: int
    end: int
    is_top_level: bool
    text: str


def find(source: str) -> list[Definition]:
    """Returns the definitions in source order, nested ones included."""
    lines = source.split("\n")
    indents = [len(line) - len(line.lstrip()) if line.strip() else None for line in lines]
    found: list[Definition] = []
    open_ends: list[int] = []
    for at, indent in enumerate(indents):
        open_ends = [end for end in open_ends if end > at]
        if indent is None or len(open_ends) > _DEEPEST:
            continue
        name = _name_in(lines[at].strip()[:_LONGEST_HEADER], indent == 0)
        if not name:
            continue
        start, end = at, at + 1
        while start and indents[start - 1] == indent and lines[start - 1].lstrip().startswith("@"):
            start -= 1
        for following in range(at + 1, len(lines)):
            depth = indents[following]
            if depth is None:
                continue
            if depth < indent or (depth == indent and not _CONTINUES.match(lines[following], depth)):
                break
            end = following + 1
        open_ends.append(end)
        found.append(Definition(name, start, end, indent == 0, "\n".join(lines[start:end])))
    return found


def _name_in(line: str, is_top_level: bool) -> str:
    for header in (*_HEADERS, *(_TOP_HEADERS if is_top_level else ())):
        match = header.match(line)
        if match and match[1] not in _NOT_NAMES:
            return match[1]
    return ""
