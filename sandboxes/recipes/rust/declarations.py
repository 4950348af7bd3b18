"""Lists what a Rust file declares, with each declaration's signature and without any body."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from sandboxes.recipes import syntax_trees
from sandboxes.recipes.rust.runtime import inline_tests, items
from sandboxes.recipes.syntax_trees import text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_CONTAINERS = ("struct_item", "union_item", "enum_item", "trait_item", "impl_item", "mod_item")
_MEMBER_LISTS = ("declaration_list", "field_declaration_list", "enum_variant_list")
_LEAVES = (
    *("function_item", "function_signature_item", "const_item", "static_item", "type_item", "associated_type"),
    *("field_declaration", "enum_variant", "macro_definition"),
)
_MAX_DEPTH = 20


class Declaration(NamedTuple):
    """Something that a test can name or rely on."""

    # Such as "struct", "field" or "function". A trait's implementation is "impl".
    kind: str
    # The names by which a test would use it. For a trait's implementation, they are those of the type.
    names: tuple[str, ...]
    signature: str
    # The signature of the type, trait, block or module that holds it, and the name of that type or trait.
    parent: str = ""
    owner: str = ""

    @property
    def is_private(self) -> bool:
        """Whether it cannot be used from outside its crate."""
        has_own_visibility = self.kind not in ("impl", "macro", "variant") and not re.search(r"\btrait ", self.parent)
        return has_own_visibility and not self.signature.startswith("pub ")


def find_declarations(path: str, source: bytes) -> list[Declaration]:
    """Returns the declarations in a Rust file, except those among its tests and inside functions."""
    code = inline_tests.replace_tests(source, [])
    return list(_declarations_in(syntax_trees.parse(path, code), "", "", 0))


def _declarations_in(block: "Node", parent: str, owner: str, depth: int) -> Iterator[Declaration]:
    attributes = ""
    for node in block.named_children if depth < _MAX_DEPTH else ():
        if node.type == "attribute_item":
            attributes += text_of(node)
        elif not node.type.endswith("comment"):
            yield from _declarations_of(node, attributes, parent, owner, depth)
            attributes = ""


def _declarations_of(node: "Node", attributes: str, parent: str, owner: str, depth: int) -> Iterator[Declaration]:
    name = text_of(node.child_by_field_name("name")).removeprefix("r#")
    body = node.child_by_field_name("body")
    kind = node.type.removeprefix("enum_") if node.type == "enum_variant" else node.type.partition("_")[0]
    if node.type in _LEAVES:
        yield Declaration(kind, (name,), _signature(node, _end_of_signature(node)), parent, owner)
    elif node.type == "use_declaration" and text_of(node).startswith("pub"):
        for exported in re.findall(r"\b(\w+)\s*[,;}]", text_of(node)):
            yield Declaration(kind, (exported,), f"pub use …::{exported}", parent, owner)
    elif node.type == "macro_invocation" and node.named_children:
        # Macros such as `cfg_if!` and `pin_project!` are given ordinary items.
        inner = syntax_trees.parse("macro.rs", (node.named_children[-1].text or b"")[1:-1])
        yield from _declarations_in(inner, parent, owner, depth + 5)
    elif node.type in _CONTAINERS:
        members = body if body and body.type in _MEMBER_LISTS else None
        signature = _signature(node, members.start_byte if members else node.end_byte)
        if node.type == "impl_item":
            type_names = tuple(re.findall(r"\w+", text_of(node.child_by_field_name("type")).partition("<")[0])[-1:])
            name = "".join(type_names)
            if trait := node.child_by_field_name("trait"):
                # A test may name only the other type, as in `let bytes: Vec<u8> = id.into()`.
                arguments = re.findall(r"\b[A-Z]\w+", text_of(trait).partition("<")[2])
                yield Declaration(kind, (*type_names, *arguments), signature + _associated_types(members), parent, name)
                return
        else:
            yield Declaration(kind, (name,), signature, parent, owner)
            for derived in re.findall(r"[\w:]+", " ".join(re.findall(r"\bderive\(([^()]*)\)", attributes))):
                yield Declaration("impl", (name,), f"impl {derived} for {name}", parent, name)
        if members:
            yield from _declarations_in(members, signature, "" if node.type == "mod_item" else name, depth + 1)


def _end_of_signature(node: "Node") -> int:
    """Returns where a declaration's body or value begins."""
    if node.type == "macro_definition" and (name := node.child_by_field_name("name")):
        return name.end_byte
    hidden = node.child_by_field_name("body" if node.type == "function_item" else "value")
    return hidden.start_byte if hidden else node.end_byte


def _associated_types(members: "Node | None") -> str:
    types = (
        [_signature(node, node.end_byte) for node in members.named_children if node.type == "type_item"]
        if members
        else []
    )
    return f" {{ {'; '.join(types)}; }}" if types else ""


def _signature(node: "Node", end: int) -> str:
    """Returns a node's source up to a position, on one line and without comments."""
    source = (node.text or b"")[: end - node.start_byte]
    code = bytes(byte for byte, masked in zip(source, items.mask(source), strict=True) if masked not in b"\x01\x0b\x0c")
    text = " ".join(code.decode(errors="replace").split())
    text = re.sub(r",? ([)>])(?![=>])", r"\1", re.sub(r"([(<]) ", r"\1", text))
    return text.rstrip(" =;,")
