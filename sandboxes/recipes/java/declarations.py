"""Lists the types, fields and functions that a Java or Kotlin file declares, each with its signature and no body."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from sandboxes.recipes.syntax_trees import parse, text_of, walk

if TYPE_CHECKING:
    from tree_sitter import Node

_TYPES = {
    *("class_declaration", "interface_declaration", "enum_declaration", "record_declaration"),
    *("annotation_type_declaration", "object_declaration", "companion_object"),
}
_MEMBERS = {
    *("method_declaration", "constructor_declaration", "annotation_type_element_declaration", "enum_constant"),
    *("function_declaration", "secondary_constructor", "property_declaration", "enum_entry", "type_alias"),
}
_JAVA_FIELDS = {"field_declaration", "constant_declaration"}
_TYPE_BODIES = {"class_body", "interface_body", "enum_body", "annotation_type_body", "enum_class_body"}
# What a signature ends before.
_BODIES = {
    *_TYPE_BODIES,
    *("block", "constructor_body", "function_body", "argument_list", "value_arguments", "getter", "setter"),
    *("property_delegate", "constructor_delegation_call", "=", ";"),
}
_COMMENTS = {"line_comment", "block_comment"}
_PARAMETER_LISTS = {"function_value_parameters", "class_parameter"}
_MAX_DEPTH = 20


class Declaration(NamedTuple):
    """A declaration that code outside its file can use."""

    # The types around it, outermost first.
    owners: tuple[str, ...]
    # The name by which other code uses it. A constructor has its class's.
    name: str
    signature: str
    # The signature without the parameters' names and annotations, which callers in Java do not depend on.
    shape: str
    is_type: bool
    is_abstract: bool = False


def find_declarations(path: str, content: bytes) -> list[Declaration]:
    """Returns a source file's declarations in order, without the private ones and those inside functions.

    In a file that uses Lombok, private fields are listed too, since their accessors are generated.
    """
    return list(_declarations_in(parse(path, content), (), b"import lombok." in content))


def find_package(path: str, content: bytes) -> str:
    """Returns the package that a source file declares, or an empty string."""
    headers = [node for node in parse(path, content).children if node.type.startswith("package_")]
    return text_of(headers[0].named_children[-1]) if headers and headers[0].named_children else ""


def find_names(path: str, content: bytes) -> set[str]:
    """Returns the identifiers in a source file."""
    return {text_of(node) for node in walk(parse(path, content)) if node.type in ("identifier", "type_identifier")}


def find_texts(path: str, content: bytes) -> set[str]:
    """Returns the plain pieces of a source file's string literals."""
    kinds = ("string_fragment", "string_content")
    return {text_of(node) for node in walk(parse(path, content)) if node.type in kinds}


def _declarations_in(parent: Node, owners: tuple[str, ...], with_private_fields: bool) -> Iterator[Declaration]:
    if len(owners) > _MAX_DEPTH:
        return
    for node in parent.named_children:
        if node.type in ("enum_body_declarations", "ERROR") and parent.type != "ERROR":
            yield from _declarations_in(node, owners, with_private_fields)
        elif "private" in _modifiers(node) and not (with_private_fields and node.type in _JAVA_FIELDS):
            continue
        elif node.type in _JAVA_FIELDS:
            start = " ".join([*_modifiers(node), text_of(node.child_by_field_name("type"))])
            for declarator in node.children_by_field_name("declarator"):
                name = text_of(declarator.child_by_field_name("name"))
                yield Declaration(owners, name, f"{start} {name}", f"{start} {name}", is_type=False)
        elif node.type in _TYPES or node.type in _MEMBERS:
            name = _name(node, owners)
            is_type = node.type in _TYPES
            has_body = any(child.type in _BODIES - {";"} for child in node.children)
            is_abstract = node.type in ("method_declaration", "function_declaration") and not has_body
            yield Declaration(owners, name, _signature(node), _signature(node, as_shape=True), is_type, is_abstract)
            for body in node.children:
                if is_type and body.type in _TYPE_BODIES:
                    yield from _declarations_in(body, (*owners, name), with_private_fields)


def _modifiers(node: Node) -> list[str]:
    """Returns a declaration's modifiers, without its annotations."""
    modifiers = [word for child in node.children if child.type == "modifiers" for word in child.children]
    return [text_of(word) for word in modifiers if "annotation" not in word.type and word.type not in _COMMENTS]


def _name(node: Node, owners: tuple[str, ...]) -> str:
    if node.type == "secondary_constructor":
        return owners[-1] if owners else ""
    holder = next((child for child in node.children if child.type == "variable_declaration"), node)
    identifiers = (child for child in holder.children if child.type == "identifier")
    return text_of(holder.child_by_field_name("name") or next(identifiers, None)) or "Companion"


def _signature(node: Node, as_shape: bool = False) -> str:
    """Returns a declaration's text up to its body or value, on one line, with no comments and no default values."""
    source = node.text or b""
    end = node.end_byte
    cuts: list[tuple[int, int, bytes]] = []
    for child in node.children:
        if child.type in _BODIES and not (child.type == "=" and node.type == "type_alias"):
            end = child.start_byte
            break
        cuts += _parts_to_cut(child, as_shape)
    kept = b""
    position = node.start_byte
    for start, stop, replacement in sorted(cuts):
        if start >= position:
            kept += source[position - node.start_byte : start - node.start_byte] + replacement
            position = stop
    kept += source[position - node.start_byte : end - node.start_byte]
    text = " ".join(kept.decode(errors="replace").split())
    return re.sub(r"(?<=\() |,? (?=\))| (?=,)", "", text).rstrip(" :")


def _parts_to_cut(header: Node, as_shape: bool) -> Iterator[tuple[int, int, bytes]]:
    """Yields the byte ranges in a part of a declaration's header that its signature leaves out, with replacements."""
    for node in walk(header):
        is_annotation = node.type in ("annotation", "marker_annotation")
        if node.type in _COMMENTS or node.type == "value_arguments" or (is_annotation and not _matters(node, as_shape)):
            yield node.start_byte, node.end_byte, b""
        elif node.type in _PARAMETER_LISTS:
            for sign in node.children:
                if sign.type == "=" and (value := sign.next_sibling):
                    yield value.start_byte, value.end_byte, "…".encode()
        elif as_shape and node.type == "formal_parameter" and (name := node.child_by_field_name("name")):
            yield name.start_byte, name.end_byte, b""


def _matters(annotation: Node, as_shape: bool) -> bool:
    """Tells whether an annotation changes how a caller uses a declaration, as Kotlin's @JvmStatic does."""
    return not as_shape and text_of(annotation).startswith(("@Jvm", "@Retention", "@Target"))
