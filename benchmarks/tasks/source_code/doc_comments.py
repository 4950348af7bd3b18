"""Reads the docstrings and doc comments that a commit adds to public declarations."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from benchmarks.tasks.source_code import declarations
from benchmarks.tasks.source_code.changed_files import ChangedFile
from sandboxes.recipes.syntax_trees import text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_COMMENT_MARKS = re.compile(r"(?m)^[ \t]*(?:/\*\*?|\*/|\*|//[/!]?|#:?) ?|[ \t]*\*/$")
_STRING_MARKS = re.compile(r"""^\w{0,2}(?:\"\"\"|'''|["'])|(?:\"\"\"|'''|["'])$""")
# A paragraph that starts so is about releases or tools, and not about behaviour.
_NOT_BEHAVIOUR = re.compile(r"@since|@author|@see|nolint|go:|TODO")


def docstring_of(definition: Node) -> str:
    """Returns the docstring of a Python function or class, or an empty string if it has none."""
    body = definition.child_by_field_name("body")
    first = next(iter(body.named_children), None) if body else None
    string = next(iter(first.named_children), None) if first and first.type == "expression_statement" else None
    return _STRING_MARKS.sub("", text_of(string)) if string and string.type == "string" else ""


def comment_above(node: Node) -> str:
    """Returns the text of the comment that ends on the line above a node, without its comment marks."""
    comments: list[str] = []
    while (previous := node.prev_named_sibling) and previous.end_point.row >= node.start_point.row - 1:
        if "comment" in previous.type and not _is_after_code(previous):
            comments.insert(0, text_of(previous).rstrip())
        elif previous.type != "attribute_item":
            break
        node = previous
    return _COMMENT_MARKS.sub("", "\n".join(comments)).strip()


def added_documentation(file: ChangedFile) -> Iterator[tuple[str, str]]:
    """Yields the name of each public declaration whose documentation a commit adds to, with the new paragraphs."""
    before = file.before.decode(errors="replace")
    old_text = " ".join((before if file.path.endswith(".py") else _COMMENT_MARKS.sub("", before)).split())
    for declaration in declarations.find_declarations(file):
        if declaration.is_private:
            continue
        node = declaration.node
        while node.parent and node.parent.type in ("export_statement", "type_declaration", "field_declaration"):
            node = node.parent
        if node.parent and node.type in ("var_spec", "const_spec") and node.parent.named_child_count == 1:
            node = node.parent
        text = inspect.cleandoc(docstring_of(node)) if file.path.endswith(".py") else comment_above(node)
        paragraphs = [
            paragraph
            for paragraph in re.split(r"\n\s*\n", text)
            if " ".join(paragraph.split()) not in old_text and not _NOT_BEHAVIOUR.match(paragraph.strip())
        ]
        if paragraphs:
            yield declaration.name, "\n\n".join(paragraphs)


def _is_after_code(comment: Node) -> bool:
    """Tells whether a comment ends a line of code, and so is about that line."""
    before = comment.prev_sibling
    return before is not None and "comment" not in before.type and before.end_point.row == comment.start_point.row
