"""Parses the recipes' languages with tree-sitter, which builds a tree even for a file that has syntax errors."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Language, Node

# By suffix: the module that has the grammar, and its function that returns it.
_GRAMMARS = {
    ".go": ("tree_sitter_go", "language"),
    ".rs": ("tree_sitter_rust", "language"),
    ".java": ("tree_sitter_java", "language"),
    ".kt": ("tree_sitter_kotlin", "language"),
    ".py": ("tree_sitter_python", "language"),
    ".tsx": ("tree_sitter_typescript", "language_tsx"),
    **dict.fromkeys((".ts", ".cts", ".mts"), ("tree_sitter_typescript", "language_typescript")),
    **dict.fromkeys((".js", ".cjs", ".mjs", ".jsx"), ("tree_sitter_javascript", "language")),
    **dict.fromkeys((".c", ".h"), ("tree_sitter_c", "language")),
}
# A larger file is generated, and is parsed as if it were empty.
_MAX_SOURCE_BYTES = 2 * 2**20


def can_parse(path: str) -> bool:
    """Tells whether a file's suffix is that of a language which has a grammar here."""
    return PurePosixPath(path).suffix in _GRAMMARS


def parse(path: str, content: bytes) -> Node:
    """Returns the root of a source file's syntax tree. The path must be one that `can_parse` accepts."""
    # Most commands never parse anything, so the library is loaded on first use.
    from tree_sitter import Parser

    source = content if len(content) <= _MAX_SOURCE_BYTES else b""
    return Parser(_language(PurePosixPath(path).suffix)).parse(source).root_node


def has_valid_syntax(path: str, content: bytes) -> bool:
    """Tells whether a file parses with no error. A file in any other language counts as valid."""
    return not can_parse(path) or not parse(path, content).has_error


def differ_only_in_comments(path: str, first: bytes, second: bytes) -> bool:
    """Tells whether two versions of a file are known to be the same code, apart from comments and spacing."""
    if not can_parse(path) or max(len(first), len(second)) > _MAX_SOURCE_BYTES:
        return False
    pairs = [(parse(path, first), parse(path, second))]
    while pairs:
        ours, theirs = pairs.pop()
        our_parts, their_parts = (list(filter(_is_code, node.children)) for node in (ours, theirs))
        if ours.type != theirs.type or len(our_parts) != len(their_parts):
            return False
        # A string's text is not all in its parts.
        if not our_parts or "string" in ours.type:
            if ours.parent and ours.text != theirs.text:
                return False
        else:
            pairs += [pair for pair in zip(our_parts, their_parts, strict=True) if pair[0].text != pair[1].text]
    return True


def _is_code(node: Node) -> bool:
    # Go's directives are written as comments.
    return "comment" not in node.type or text_of(node).startswith("//go:")


def walk(node: Node) -> Iterator[Node]:
    """Yields a node and all the named nodes below it, in the order of the source."""
    stack = [node]
    while stack:
        current = stack.pop()
        yield current
        stack.extend(reversed(current.named_children))


def ancestors(node: Node) -> Iterator[Node]:
    """Yields a node's parent, and then each node above that."""
    parent = node.parent
    while parent:
        yield parent
        parent = parent.parent


def text_of(node: Node | None) -> str:
    """Returns a node's source text, or an empty string if there is no node."""
    return (node.text or b"").decode(errors="replace") if node else ""


@cache
def _language(suffix: str) -> Language:
    from tree_sitter import Language

    module, function = _GRAMMARS[suffix]
    return Language(getattr(import_module(module), function)())
