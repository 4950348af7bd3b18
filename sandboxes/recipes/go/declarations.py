"""Lists what a Go file declares at its top level, each with a signature that shows nothing of how it works."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from sandboxes.recipes import syntax_trees
from sandboxes.recipes.go.runtime.source_text import without_comments
from sandboxes.recipes.syntax_trees import text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_TYPE_BY_LITERAL = {
    "int_literal": "int",
    "iota": "int",
    "float_literal": "float64",
    "rune_literal": "rune",
    "interpreted_string_literal": "string",
    "raw_string_literal": "string",
    "true": "bool",
    "false": "bool",
}
_TYPE_BY_FUNCTION = {"errors.New": "error", "fmt.Errorf": "error", "regexp.MustCompile": "*regexp.Regexp"}


class Declaration(NamedTuple):
    """A function, type, variable or constant, or a method or field of the type `owner`."""

    # One of "func", "type", "var", "const", "method", "field", "embedded" and "interface method".
    kind: str
    owner: str
    name: str
    signature: str


def find_declarations(content: bytes) -> list[Declaration]:
    """Returns the declarations in a file's source, in order."""
    declarations: list[Declaration] = []
    for node in syntax_trees.parse("file.go", content).named_children:
        if node.type in ("function_declaration", "method_declaration"):
            declarations.append(_function(node))
        elif node.type == "type_declaration":
            for spec in node.named_children:
                declarations += _type(spec) if spec.type in ("type_spec", "type_alias") else ()
        elif node.type in ("const_declaration", "var_declaration"):
            declarations += _values(node)
    return declarations


def _function(node: Node) -> Declaration:
    name = _field_text(node, "name")
    signature = _text_before(node, node.child_by_field_name("body"))
    receiver = node.child_by_field_name("receiver")
    if not receiver:
        return Declaration("func", "", name, signature)
    return Declaration("method", _first_type_name(receiver), name, signature)


def _type(spec: Node) -> Iterator[Declaration]:
    name = _field_text(spec, "name")
    definition = spec.child_by_field_name("type")
    if not definition or definition.type not in ("struct_type", "interface_type"):
        yield Declaration("type", "", name, f"type {_one_line(text_of(spec))}")
        return
    keyword = definition.type.removesuffix("_type")
    yield Declaration("type", "", name, f"type {_text_before(spec, definition)} {keyword}")
    if keyword == "interface":
        for member in (child for child in definition.named_children if child.type != "comment"):
            signature = _one_line(text_of(member))
            yield Declaration("interface method", name, _field_text(member, "name") or signature, signature)
        return
    for member in (child for body in definition.named_children for child in body.named_children):
        field_type = member.child_by_field_name("type")
        if member.type != "field_declaration" or not field_type:
            continue
        field_names = [text_of(child) for child in member.children_by_field_name("name")]
        for field_name in field_names:
            yield Declaration("field", name, field_name, f"{field_name} {_one_line(text_of(field_type))}")
        if not field_names:
            signature = _text_before(member, member.child_by_field_name("tag"))
            yield Declaration("embedded", name, _first_type_name(field_type), signature)


def _values(node: Node) -> Iterator[Declaration]:
    """Yields each variable or constant of one declaration, with its type where that can be told, and not its value."""
    keyword = node.type.removesuffix("_declaration")
    groups = [node, *(child for child in node.named_children if child.type == "var_spec_list")]
    types: list[str] = []
    for spec in (child for group in groups for child in group.named_children if child.type == f"{keyword}_spec"):
        names = [text_of(child) for child in spec.children_by_field_name("name") if child.is_named]
        values = spec.child_by_field_name("value")
        if declared_type := _field_text(spec, "type"):
            types = [declared_type] * len(names)
        elif values:
            types = [_type_of(value, keyword) for value in values.named_children]
        # A constant with neither a type nor a value is like the one before it.
        for index, name in enumerate(names):
            yield Declaration(keyword, "", name, " ".join([keyword, name, *filter(None, types[index : index + 1])]))


def _type_of(value: Node, keyword: str) -> str:
    """Returns the type of an expression if its form shows that, or else an empty string."""
    if value.type in _TYPE_BY_LITERAL:
        return _TYPE_BY_LITERAL[value.type] if keyword == "var" else f"/* untyped {_TYPE_BY_LITERAL[value.type]} */"
    if value.type == "composite_literal":
        return _field_text(value, "type")
    if value.type == "func_literal":
        return _text_before(value, value.child_by_field_name("body"))
    if value.type == "identifier":
        return _type_of_function(value)
    operand = value.child_by_field_name("operand")
    if _field_text(value, "operator") == "&" and operand and operand.type == "composite_literal":
        return f"*{_field_text(operand, 'type')}"
    function = _field_text(value, "function")
    arguments = value.child_by_field_name("arguments")
    if function in ("make", "new") and arguments and arguments.named_children:
        return ("*" if function == "new" else "") + _one_line(text_of(arguments.named_children[0]))
    return _TYPE_BY_FUNCTION.get(function, "")


def _type_of_function(name: Node) -> str:
    """Returns the type of the function with this name in the same file, or an empty string if there is none."""
    file = name
    while file.parent:
        file = file.parent
    for node in file.named_children:
        if node.type == "function_declaration" and _field_text(node, "name") == text_of(name):
            return _function(node).signature.replace(f" {text_of(name)}", "", 1)
    return ""


def _first_type_name(node: Node) -> str:
    return next((text_of(part) for part in syntax_trees.walk(node) if part.type == "type_identifier"), "")


def _field_text(node: Node, field: str) -> str:
    return _one_line(text_of(node.child_by_field_name(field)))


def _text_before(node: Node, part: Node | None) -> str:
    """Returns a node's text up to one of its parts, or all of it if there is no such part."""
    length = part.start_byte - node.start_byte if part else None
    return _one_line((node.text or b"")[:length].decode(errors="replace"))


def _one_line(source: str) -> str:
    """Returns a piece of source on one line, without comments."""
    text = ""
    for line in filter(None, (" ".join(line.split()) for line in without_comments(source).split("\n"))):
        if line.startswith((")", "]", "}")):
            text = text.removesuffix(",")
        elif text and not text.endswith(("(", "[", "{")):
            text += " " if text.endswith((",", "|")) else "; "
        text += line
    return text
