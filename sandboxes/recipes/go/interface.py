"""Writes the interface notes of a Go commit: what its tests cannot compile, or pass, without being told."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sandboxes.recipes import syntax_trees
from sandboxes.recipes.go import dependencies
from sandboxes.recipes.go.declarations import Declaration, find_declarations
from sandboxes.recipes.go.modules import Modules, join
from sandboxes.recipes.go.runtime import source_text
from sandboxes.recipes.go.runtime.packages import module_of
from sandboxes.recipes.project_files import new_lines, read_text
from sandboxes.recipes.protocol import Project
from sandboxes.recipes.syntax_trees import text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_WORD = re.compile(r"\w+")
_FORMAT_VERB = re.compile(r"%[-+# 0-9.*\[\]]{0,20}[a-zA-Z]|\\[nt]")
_MAX_TEXT_LENGTH = 300
_WORDING = {
    "field": "`{owner}` has the field `{signature}`",
    "embedded": "`{owner}` embeds `{signature}`",
    "interface method": "the interface `{owner}` has `{signature}`",
}


@dataclass
class _Uses:
    """The names in the test files of one folder, by the way in which they are used."""

    # A name that stands alone, and that the file does not itself declare.
    plain: set[str] = field(default_factory=set)
    # A name after a dot, a key in a literal, or the name of a method that a test's own type has.
    members: set[str] = field(default_factory=set)
    # The fields of the tests' own structs, and whatever is called after a dot.
    own_fields: set[str] = field(default_factory=set)
    called_members: set[str] = field(default_factory=set)
    # The types of which a value is written with no keys, which takes all their fields in order.
    unkeyed_types: set[str] = field(default_factory=set)


def write_notes(project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
    """Returns a Go commit's interface notes, as lines of Markdown.

    There is a note for each package, declaration and text that the `code` files add or change and the `tests` use, and
    for each module that the code needs and the base tree does not require.
    """
    sources = [path for path in code if path.endswith(".go")]
    uses: dict[str, _Uses] = {}
    for path in (path for path in tests if path.endswith(".go")):
        _add_uses(uses.setdefault(posixpath.dirname(path), _Uses()), project.after.get(path, b""))
    notes = []
    for folder in sorted({posixpath.dirname(path) for path in sources}):
        paths = [path for path in sources if posixpath.dirname(path) == folder]
        needed = _needed_declarations(project, paths, folder, uses)
        is_new = not any(posixpath.dirname(path) == folder and path.endswith(".go") for path in project.before)
        if is_new and (needed or folder in uses or _is_imported(project, folder, tests)):
            name = source_text.find_package_name(read_text(project.after, paths[0]))
            notes.append(f"`{folder or '.'}/` is a new package, named `{name}`")
        for path, declaration in needed:
            wording = _WORDING.get(declaration.kind, "`{signature}`")
            notes.append(f"`{path}`: {wording.format(owner=declaration.owner, signature=declaration.signature)}")
    notes += _text_notes(project, sources, tests)
    notes += _module_notes(project, sources)
    return list(dict.fromkeys(notes))


def _add_uses(uses: _Uses, content: bytes) -> None:
    plain = set()
    local = set()
    for node in syntax_trees.walk(syntax_trees.parse("file.go", content)):
        parent = node.parent
        if node.type == "keyed_element":
            uses.members.add(text_of(node.named_children[0]))
        elif node.type == "field_identifier" or (parent and parent.type == "qualified_type"):
            uses.members.add(text_of(node))
        elif node.type in ("identifier", "type_identifier"):
            plain.add(text_of(node))
        elif node.type == "short_var_declaration":
            right = _WORD.findall(text_of(node.child_by_field_name("right")))
            local.update(set(_WORD.findall(text_of(node.child_by_field_name("left")))).difference(right))
        elif node.type == "literal_value" and parent and _has_unkeyed_fields(node):
            while parent.type != "composite_literal" and parent.parent:
                parent = parent.parent
            literal_type = parent.child_by_field_name("type")
            # The elements of a slice have no keys either, and say nothing of its element type's fields.
            if literal_type and (parent != node.parent or literal_type.type not in ("slice_type", "array_type")):
                uses.unkeyed_types.update(_WORD.findall(text_of(literal_type))[-1:])
        if parent and parent.type == "call_expression" and node == parent.child_by_field_name("function"):
            uses.plain.add(text_of(node))
            uses.called_members.add(text_of(node.child_by_field_name("field")))
        elif node.type == "field_declaration":
            uses.own_fields.update(map(text_of, node.children_by_field_name("name")))
    uses.plain |= plain - local


def _has_unkeyed_fields(literal: Node) -> bool:
    return any(child.type == "literal_element" for child in literal.named_children)


def _needed_declarations(
    project: Project, paths: list[str], folder: str, uses: Mapping[str, _Uses]
) -> list[tuple[str, Declaration]]:
    """Returns the new and changed declarations of one package that the tests need, each with its file."""
    old = {_identity(found) for path in paths for found in find_declarations(project.before.get(path, b""))}
    current = [(path, found) for path in paths for found in find_declarations(project.after.get(path, b""))]
    changed = [(path, found) for path, found in current if _identity(found) not in old and found.name != "_"]
    needed = {found for _, found in changed if _is_used(found, folder, uses)}
    while True:
        # A signature is of use only with the new types in it, and a type only with what makes it fit an interface.
        named = {word for found in needed for word in (found.owner, *_WORD.findall(found.signature))}
        types = {found.name for _, found in changed if found.kind == "type" and found.name in named}
        more = {
            found
            for _, found in changed
            if (found.kind == "type" and found.name in types)
            or (found.owner in types and found.kind in ("interface method", "embedded"))
            or (found.owner in types and found.kind == "method" and found.name[:1].isupper())
        }
        if more <= needed:
            return [(path, found) for path, found in changed if found in needed]
        needed |= more


def _identity(declaration: Declaration) -> tuple[str, str]:
    return declaration.owner, declaration.signature


def _is_used(declaration: Declaration, folder: str, uses: Mapping[str, _Uses]) -> bool:
    name = declaration.name
    for test_folder, used in uses.items():
        is_same_package = test_folder == folder
        if not is_same_package and not name[:1].isupper():
            continue
        if declaration.kind == "method" and name in used.own_fields - used.called_members:
            continue
        if declaration.owner:
            if name in used.members or (declaration.kind != "method" and declaration.owner in used.unkeyed_types):
                return True
        elif name in used.plain or (name[:1].isupper() and name in used.members):
            return True
    return False


def _is_imported(project: Project, folder: str, tests: Sequence[str]) -> bool:
    imports = (path for test in tests for path in source_text.find_imports(read_text(project.after, test)))
    return any(path.endswith(f"/{posixpath.basename(folder)}") for path in imports)


def _text_notes(project: Project, sources: Sequence[str], tests: Sequence[str]) -> Iterator[str]:
    """Yields a note for each new string in the code that the new tests quote, whole or between its format's verbs."""
    new_test_text = new_lines(project, tests).replace('\\"', '"')
    old_code = "\n".join(read_text(project.before, path) for path in sources).replace('\\"', '"')
    for path in sources:
        for node in syntax_trees.walk(syntax_trees.parse(path, project.after.get(path, b""))):
            if not node.type.endswith("string_literal") or (node.parent and node.parent.type == "import_spec"):
                continue
            text = text_of(node)[1:-1].replace('\\"', '"').strip()
            if len(text) > _MAX_TEXT_LENGTH or "\n" in text or "`" in text:
                continue
            pieces = [piece.strip() for piece in _FORMAT_VERB.split(text)]
            min_length = 8 if len(pieces) > 1 else 4
            if any(len(piece) >= min_length and piece in new_test_text and piece not in old_code for piece in pieces):
                yield f"`{path}` uses the text `{text}`"


def _module_notes(project: Project, sources: Sequence[str]) -> Iterator[str]:
    """Yields a note for each new module, and for each new version of a dependency that the changed code imports."""
    modules = Modules(project)
    for path in sources:
        folder = module_of(path, modules.folders)
        if folder is None:
            continue
        go_mod_path = join(folder, "go.mod")
        before, after = modules.both_sides(folder)
        if after.module and after.module != before.module:
            yield f"`{go_mod_path}` declares the module `{after.module}`"
        imports = source_text.find_imports(read_text(project.after, path))
        for module in sorted(dependencies.providers(imports, after.requires) - modules.own_paths.keys()):
            # A module that is new altogether gets the note that every recipe gives.
            if (version := after.requires[module]) != before.requires.get(module, version):
                yield f"`{go_mod_path}` may require `{module}` at `{version}`, which is installed"
