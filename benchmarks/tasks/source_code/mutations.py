"""Makes small wrong changes to the lines that a fix adds, which good tests should notice."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import StrEnum
from itertools import zip_longest
from typing import TYPE_CHECKING, NamedTuple

from benchmarks.tasks.source_code.changed_files import ChangedFile, Edit
from sandboxes.recipes.syntax_trees import ancestors, text_of

if TYPE_CHECKING:
    from tree_sitter import Node


class MutationKind(StrEnum):
    """The ways in which a line is made wrong, in the order in which they are tried."""

    FLIPPED_CONDITION = "a condition flipped"
    DROPPED_STATEMENT = "a statement dropped"
    MOVED_BOUND = "a bound moved"
    CHANGED_CONSTANT = "a constant changed"


class Mutation(NamedTuple):
    """One wrong change to one file."""

    kind: MutationKind
    file: ChangedFile
    # Counted from 1.
    line: int
    edit: Edit

    @property
    def description(self) -> str:
        column = self.edit.start - self.file.after.rfind(b"\n", 0, self.edit.start)
        return f"with {self.kind} at {self.file.path}:{self.line}:{column}"

    @property
    def content(self) -> bytes:
        """The whole file, with the fix and this change."""
        return self.file.edited([self.edit])


# The names of the grammars' nodes. A loop's condition is left alone, since flipping it may only make the tests hang.
_BRANCHES = {"if_statement", "elif_clause", "if_expression", "ternary_expression", "conditional_expression"}
_COMPARISONS = {"binary_expression", "comparison_operator"}
_INTEGERS = {"integer", "int_literal", "integer_literal", "decimal_integer_literal", "number", "number_literal"}
_BOOLEANS = {"true", "false", "boolean_literal"}
_STATEMENTS = {
    *("expression_statement", "assignment_statement", "inc_statement", "dec_statement", "defer_statement"),
    *("raise_statement", "throw_statement", "continue_statement", "break_statement", "delete_statement"),
}
_KOTLIN_STATEMENTS = {"assignment", "call_expression", "throw_expression"}
_BLOCKS = {"block", "statement_block", "compound_statement", "statement_list", "constructor_body", "switch_case"}
# Code inside these says something about types or tools, and does not run as the program's own logic.
_NOT_LOGIC = {"attribute_item", "annotation", "decorator", "type", "type_annotation", "literal_type", "array_type"}

_OTHER_BOUND = {"<": "<=", "<=": "<", ">": ">=", ">=": ">"}
_OPPOSITE_COMPARISON = {"==": "!=", "!=": "==", "===": "!==", "!==": "==="}
_OTHER_BOOLEAN = {"true": "false", "false": "true", "True": "False", "False": "True"}
# No test could be expected to notice a change to these: logging, assertions of what always holds, and sizing hints.
_UNOBSERVABLE = re.compile(
    r"(?i)(?:self\.|this\.)?_?(?:log|logger|logging|console|slog|tracing)(?:\.|::)|pr_\w+\(|printk\("
    r"|(?:debug_assert\w*|trace|debug|info|warn)!|assert\b|[\w.:]*(?:with_capacity|reserve|ensureCapacity|Grow)\("
)
# Only one side of these can run in a sandbox.
_FIXED_CONDITION = re.compile(r"TYPE_CHECKING|__name__|sys\.(?:version|platform)|os\.name|GOOS|process\.platform|cfg!")
_MAX_DEPTH = 200


def find_mutations(files: Iterable[ChangedFile]) -> list[Mutation]:
    """Returns the mutations of the lines that a fix adds, in an order of which any first few are a fair sample.

    The kinds take turns, and the mutations of each kind are shuffled in a way that is always the same.
    """
    by_kind: dict[MutationKind, list[Mutation]] = defaultdict(list)
    for file in files:
        for node in _logic_nodes(file):
            for kind, target, replacement in _changes_to(node, file.path):
                if file.is_new(target):
                    edit = Edit(target.start_byte, target.end_byte, replacement)
                    by_kind[kind].append(Mutation(kind, file, target.start_point.row + 1, edit))
    shuffled = (sorted(by_kind[kind], key=_shuffle_key) for kind in MutationKind)
    return [mutation for turn in zip_longest(*shuffled) for mutation in turn if mutation]


def _shuffle_key(mutation: Mutation) -> bytes:
    return hashlib.sha256(f"{mutation.line} {mutation.edit}".encode()).digest()


def _logic_nodes(file: ChangedFile) -> Iterator[Node]:
    """Yields a file's new nodes, except those in types, annotations and statements that no test can observe."""
    skip_until = 0
    for node in file.new_nodes():
        if node.start_byte < skip_until:
            continue
        start = file.after[node.start_byte : node.start_byte + 60].decode(errors="replace")
        is_call = (
            node.type in _STATEMENTS or "call" in node.type or node.type in ("assert_statement", "macro_invocation")
        )
        if node.type in _NOT_LOGIC or (is_call and _UNOBSERVABLE.match(start)):
            skip_until = node.end_byte
        else:
            yield node


def _changes_to(node: Node, path: str) -> Iterator[tuple[MutationKind, Node, bytes]]:
    """Yields each way to make a node wrong: its kind, the node to replace, and the text to put in its place."""
    if condition := _condition_of(node):
        if not _FIXED_CONDITION.search(text_of(condition)):
            yield MutationKind.FLIPPED_CONDITION, condition, _negation(condition, path)
    elif node.type in _COMPARISONS:
        for operator in (child for child in node.children if not child.is_named):
            if operator.type in _OTHER_BOUND:
                yield MutationKind.MOVED_BOUND, operator, _OTHER_BOUND[operator.type].encode()
            elif operator.type in _OPPOSITE_COMPARISON and not _is_in_condition(node):
                yield MutationKind.FLIPPED_CONDITION, operator, _OPPOSITE_COMPARISON[operator.type].encode()
    elif node.type in _INTEGERS and re.fullmatch(r"0|[1-9]\d{0,8}", text_of(node), re.ASCII):
        yield MutationKind.CHANGED_CONSTANT, node, str(int(text_of(node)) + 1).encode()
    elif (
        (node.type in _BOOLEANS or path.endswith(".kt")) and not node.named_children and text_of(node) in _OTHER_BOOLEAN
    ):
        yield MutationKind.CHANGED_CONSTANT, node, _OTHER_BOOLEAN[text_of(node)].encode()
    elif _can_be_dropped(node, path):
        yield MutationKind.DROPPED_STATEMENT, node, b"pass" if path.endswith(".py") else b""


def _condition_of(node: Node) -> Node | None:
    """Returns the condition of an `if` or a ternary, unless it binds a name, as Rust's `if let` does."""
    if node.type not in _BRANCHES:
        return None
    # Python's `A if CONDITION else B` has no fields.
    condition = node.child_by_field_name("condition") or next(iter(node.named_children[1:2]), None)
    return None if not condition or condition.type in ("let_condition", "let_chain", "comment") else condition


def _negation(condition: Node, path: str) -> bytes:
    text = condition.text or b""
    if path.endswith(".py"):
        return b"(not (%s))" % text
    return b"(!%s)" % text if condition.type == "parenthesized_expression" else b"!(%s)" % text


def _is_in_condition(node: Node) -> bool:
    """Tells whether a node is part of the condition of a branch or a loop."""
    for _, above in zip(range(_MAX_DEPTH), ancestors(node), strict=False):
        condition = _condition_of(above) or above.child_by_field_name("condition")
        if condition and condition.start_byte <= node.start_byte < condition.end_byte:
            return True
    return False


def _can_be_dropped(node: Node, path: str) -> bool:
    """Tells whether a node is a statement in a block that does something, and that declares no name."""
    statements = _KOTLIN_STATEMENTS if path.endswith(".kt") else _STATEMENTS
    if node.type not in statements or not node.parent or node.parent.type not in _BLOCKS:
        return False
    if path.endswith(".rs"):
        # Without a semicolon it is a whole `if`, `match` or loop.
        return text_of(node).endswith(";")
    is_in_class_body = bool(node.parent.parent and node.parent.parent.type == "class_definition")
    is_only_a_value = bool(node.named_children) and node.named_children[0].type in ("string", "ellipsis")
    return not is_in_class_body and not is_only_a_value
