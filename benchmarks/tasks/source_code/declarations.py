"""Finds the names that a file declares for other code to use: its functions, types, members and top-level variables."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from benchmarks.tasks.source_code.changed_files import ChangedFile
from sandboxes.recipes import syntax_trees
from sandboxes.recipes.syntax_trees import ancestors, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

# The ends of the names of the grammars' nodes that declare what their field `name` holds.
_DECLARING = ("_definition", "_declaration", "_item", "_spec", "_declarator", "_variant", "_constant", "method_elem")
_FUNCTION = re.compile(r"function|method|constructor|lambda|closure|func_literal")
_MEMBER_ASSIGNMENT = re.compile(r"(?:self|this|(?:module\.)?exports)\.(\w+)")


class Declaration(NamedTuple):
    """A name, with the node that declares it."""

    name: str
    node: Node
    # By its language's rules or customs, it is not for the project's users.
    is_private: bool


def find_declarations(file: ChangedFile) -> Iterator[Declaration]:
    """Yields the declarations of a file as it is after a commit, without those that are local to a function."""
    if not syntax_trees.can_parse(file.path):
        return
    for node in syntax_trees.walk(syntax_trees.parse(file.path, file.after)):
        if name := _declared_name(node):
            yield Declaration(name, node, _is_private(name, node, file.path))


def _declared_name(node: Node) -> str:
    if node.type in ("assignment", "assignment_expression"):
        target = text_of(node.child_by_field_name("left"))
        if member := _MEMBER_ASSIGNMENT.fullmatch(target):
            return member[1]
        name = target if node.type == "assignment" else ""
    elif node.type == "function_declarator":
        return text_of(node.child_by_field_name("declarator"))
    else:
        name = text_of(node.child_by_field_name("name")) if node.type.endswith(_DECLARING) else ""
    is_name = name.lstrip("#").isidentifier() and node.type != "import_spec"
    return name if is_name and not any(_FUNCTION.search(above.type) for above in ancestors(node)) else ""


def _is_private(name: str, node: Node, path: str) -> bool:
    if path.endswith(".go"):
        return not name[0].isupper()
    if path.endswith(".rs"):
        # A variant, and a method of a trait, is as public as what it belongs to.
        owner = node.parent.parent if node.parent else None
        is_in_trait = bool(owner and (owner.type == "trait_item" or owner.child_by_field_name("trait")))
        return not (is_in_trait or node.type == "enum_variant" or text_of(node).startswith("pub "))
    if path.endswith((".java", ".kt")):
        declaration = node.parent if node.parent and node.type == "variable_declarator" else node
        modifiers = {
            word for child in declaration.children if child.type == "modifiers" for word in text_of(child).split()
        }
        if path.endswith(".kt"):
            return not modifiers.isdisjoint(("private", "internal"))
        is_implied = node.type == "enum_constant" or bool(node.parent and node.parent.type == "interface_body")
        return not is_implied and modifiers.isdisjoint(("public", "protected"))
    return name.startswith(("_", "#")) and not name.endswith("__")
