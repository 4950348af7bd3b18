"""Splits Rust source into items, and tells which of them exist only for tests. It runs on the host and in sandboxes.

It is a lexer and not a parser: it knows comments, literals, brackets and attributes, and looks inside only modules,
`impl` blocks and traits. Any bytes are accepted, and the time taken is linear in their length.
"""

import re
from typing import NamedTuple

# The masked source has these bytes in place of comments and literals. To `\s`, the first two are white space.
_COMMENT = b"\x0b"
_OUTER_DOC = b"\x0c"
_INNER_DOC = b"\x01"
_LITERAL = b"~"
# Deeper modules are not looked into.
_MAX_DEPTH = 40

_COMMENT_OR_LITERAL = re.compile(
    rb"""//[^\n]*|/\*|"|'(?:\\.[^'\n]{0,9}|[^\\'\n\x80-\xff]|[\xc0-\xff][\x80-\xbf]{1,3})'"""
)
_COMMENT_EDGE = re.compile(rb"/\*|\*/")
_STRING_REST = re.compile(rb'(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_RAW_PREFIX = re.compile(rb"(?<![\w\x80-\xff])[bc]?r(#{0,255})\Z")
_BRACKETS = {ord("{"): re.compile(rb"[{}]"), ord("("): re.compile(rb"[()]"), ord("["): re.compile(rb"[\[\]]")}
_SPACE = re.compile(rb"\s*")
_PROLOGUE_PART = re.compile(rb"\s*+(?:\x01+|\A\xef\xbb\xbf|#\s*+!\s*+(?P<attribute>\[))")
_ATTRIBUTE = re.compile(rb"#\s*+\[")
_HEAD_END = re.compile(rb"[;{(\[]")
_CONTINUES_HEAD = re.compile(rb"\s*+[>,;]")
_LINE_END = re.compile(rb"[ \t\x0b]{0,2000}+\r?\n")
_COMMENT_BEFORE_BLANK_LINE = re.compile(rb"\x0b\n(?=\r?\n)")
_NAME = rb"[\w\x80-\xff]+"
_HEAD = re.compile(
    rb"(?:pub\b\s*+(?:\([^()]*+\))?\s*+)?(?:(?:default|unsafe|safe|async|auto|extern\s*+~*+|const(?=\s+(?:fn|unsafe|async|"
    rb"extern)\b))(?!\w)\s*+)*+(?P<kind>(?:\w+\s*+::\s*+)*+\w*+)\s*+(?P<bang>!?)\s*+(?:r#)?(?P<name>(?:"
    + _NAME
    + rb")?)"
)
_ENDS_AT_SEMICOLON = (b"const", b"static", b"type", b"use")
_HAS_ITEMS = (b"mod", b"impl", b"trait")
_TEST_ATTRIBUTE = re.compile(
    rb"(?:\w*::)*(?:test|bench|rstest|quickcheck|proptest|test_case|test_matrix|\w+_test)(?:\(|$)"
)
# A macro such as `proptest!`, whose input begins with a test.
_TESTS_IN_MACRO = re.compile(rb"[^{(\[]*+.\s*+(?:#!\[[^\]]*+\]\s*+)*+(?:#\[(?!test\])[^\]]*+\]\s*+)*+#\[test\]")
_PREDICATE_TOKEN = re.compile(rb"(\w++)\(|\)|([^(),]+)")


class Item(NamedTuple):
    """A function, module, `use` declaration or the like."""

    # Its keyword, such as "fn". For a macro call it is the macro's name and "!".
    kind: str
    name: str
    # It spans whole lines where it can, and includes the blank lines, comments and attributes before it.
    start: int
    end: int
    # Where the item proper begins, after its attributes.
    head: int
    # The source between the brackets of each attribute.
    attributes: tuple[bytes, ...]
    is_test: bool
    # What is between the braces of a module, an `impl` block or a trait.
    body: "Scope | None"


class Scope(NamedTuple):
    """The items of a file, or of a block in one."""

    # The position of the opening brace, which for a file is -1.
    opening: int
    # The items fill this span, which leaves out inner attributes and trailing comments.
    start: int
    end: int
    items: list[Item]
    # Whether it has the attribute `#![cfg(test)]`.
    is_test: bool


def parse(source: bytes) -> Scope:
    """Returns the items of a Rust file."""
    return _read_scope(source, mask(source), -1, len(source), 0)


def mask(source: bytes) -> bytes:
    """Returns the source with filler in place of each byte of a comment or a literal, so that only code is left."""
    pieces = []
    position = 0
    while match := _COMMENT_OR_LITERAL.search(source, position):
        start, end = match.span()
        if match[0] == b'"':
            end = _string_end(source, start)
        elif match[0] == b"/*":
            end = _block_comment_end(source, end)
        pieces += [source[position:start], _filler(source[start : start + 4]) * (end - start)]
        position = end
    return b"".join([*pieces, source[position:]])


def _filler(opening: bytes) -> bytes:
    if not opening.startswith(b"/"):
        return _LITERAL
    if opening[2:3] == b"!":
        return _INNER_DOC
    return _OUTER_DOC if opening[:3] in (b"///", b"/**") and opening[3:] not in (b"/", opening[2:3]) else _COMMENT


def _string_end(source: bytes, quote: int) -> int:
    raw = source[quote - 1 : quote] in (b"r", b"#") and _RAW_PREFIX.search(source, max(0, quote - 258), quote)
    if not raw:
        return _end_of(_STRING_REST, source, quote + 1)
    closing = source.find(b'"' + raw[1], quote + 1)
    return closing + 1 + len(raw[1]) if closing >= 0 else len(source)


def _block_comment_end(source: bytes, position: int) -> int:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(source, position):
        depth += 1 if edge[0] == b"/*" else -1
        if not depth:
            return edge.end()
    return len(source)


def _end_of(pattern: re.Pattern[bytes], text: bytes, position: int) -> int:
    """Returns where a pattern's match at a position ends, or the position itself if it does not match."""
    match = pattern.match(text, position)
    return match.end() if match else position


def _group_end(masked: bytes, opening: int, limit: int) -> int:
    """Returns the position after the bracket that closes the one at `opening`, or `limit` if none does."""
    depth = 0
    for bracket in _BRACKETS[masked[opening]].finditer(masked, opening, limit):
        depth += 1 if bracket[0] in b"{([" else -1
        if not depth:
            return bracket.end()
    return limit


def _read_scope(source: bytes, masked: bytes, opening: int, limit: int, depth: int) -> Scope:
    position = opening + 1
    is_test = False
    while part := _PROLOGUE_PART.match(masked, position, limit):
        position = part.end()
        if part["attribute"]:
            position = _group_end(masked, position - 1, limit)
            is_test = is_test or _is_test_only(masked[part.end() : position - 1])
    if position:
        position = min(limit, _end_of(_LINE_END, masked, position))
    if opening < 0:
        # A comment at the top that is followed by a blank line, such as a licence, belongs to the file.
        comments = masked[position : _end_of(_SPACE, masked, position)].partition(_OUTER_DOC)[0]
        position += max((comment.end() for comment in _COMMENT_BEFORE_BLANK_LINE.finditer(comments)), default=0)
    start = position
    items = []
    while item := _read_item(source, masked, position, limit, depth):
        items.append(item)
        position = item.end
    return Scope(opening, start, position, items, is_test)


def _read_item(source: bytes, masked: bytes, start: int, limit: int, depth: int) -> Item | None:
    """Returns the item that follows a position, or None if there is no complete one before `limit`."""
    head = _end_of(_SPACE, masked, start)
    spans = []
    while attribute := _ATTRIBUTE.match(masked, head, limit):
        head = _group_end(masked, attribute.end() - 1, limit)
        spans.append(slice(attribute.end(), head - 1))
        head = _end_of(_SPACE, masked, head)
    words = _HEAD.match(masked, head, limit)
    if head >= limit or not words:
        return None
    kind = words["kind"] + (words["bang"] if words["kind"] != b"impl" else b"")
    end, brace = _item_end(masked, head, limit, ends_at_semicolon=kind in _ENDS_AT_SEMICOLON)
    if end is None:
        return None

    is_test = any(_is_test_only(masked[span]) or (kind == b"fn" and _marks_test(masked[span])) for span in spans)
    if kind.endswith(b"!") and _TESTS_IN_MACRO.match(masked, head, end):
        is_test = True
    body = None
    if brace is not None and kind in _HAS_ITEMS and depth < _MAX_DEPTH:
        body = _read_scope(source, masked, brace, max(brace + 1, end - 1), depth + 1)
        is_test = is_test or body.is_test
    end = min(limit, _end_of(_LINE_END, masked, end))
    attributes = tuple(source[span] for span in spans)
    return Item(kind.decode(), words["name"].decode(errors="replace"), start, end, head, attributes, is_test, body)


def _item_end(masked: bytes, position: int, limit: int, ends_at_semicolon: bool) -> tuple[int | None, int | None]:
    """Returns where an item ends, and where its closing block opens. Either is None if there is no such place."""
    while sign := _HEAD_END.search(masked, position, limit):
        if sign[0] == b";":
            return sign.end(), None
        position = _group_end(masked, sign.start(), limit)
        # Braces in a type, as in `impl Grid<{ N + 1 }>`, do not end the item.
        if sign[0] == b"{" and not ends_at_semicolon and not _CONTINUES_HEAD.match(masked, position, limit):
            return position, sign.start()
    return None, None


def _marks_test(attribute: bytes) -> bool:
    """Tells whether an attribute makes a function a test, as `test`, `tokio::test` and `cfg_attr(…, test)` do."""
    text = b"".join(attribute.split())
    return bool(_TEST_ATTRIBUTE.match(text)) or (text.startswith(b"cfg_attr(") and text.endswith(b",test)"))


def _is_test_only(attribute: bytes) -> bool:
    """Tells whether an attribute is a `cfg` that can hold only when tests are compiled."""
    text = b"".join(attribute.split())
    if not text.startswith(b"cfg(") or b"test" not in text:
        return False
    # Each open operator, with whether each of its operands so far needs `test`.
    stack: list[tuple[bytes, list[bool]]] = [(b"", [])]
    for token in _PREDICATE_TOKEN.finditer(text):
        if token[1]:
            stack.append((token[1], []))
        elif token[2]:
            stack[-1][1].append(token[2] == b"test")
        elif len(stack) > 1:
            operator, operands = stack.pop()
            stack[-1][1].append(operator != b"not" and any(operands) and (operator != b"any" or all(operands)))
    return any(stack[0][1])
