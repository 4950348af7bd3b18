"""Writes the interface notes for what a commit adds to a Python extension that is written in Rust."""

import re
from collections.abc import Iterator, Set

from sandboxes.recipes import syntax_trees
from sandboxes.recipes.protocol import Project
from sandboxes.recipes.syntax_trees import text_of

_DECLARATIONS = ("function_item", "struct_item", "enum_item", "field_declaration", "enum_variant")
# These attributes give the name, the kind and the defaults that Python sees.
_PYTHON_ATTRIBUTE = re.compile(r"#\[(py\w+|getter|setter|new|staticmethod|classmethod|classattr)\b")
_WORD = re.compile(r"\w+")


def write_notes(project: Project, path: str, test_words: Set[str]) -> Iterator[str]:
    """Yields a note for each declaration in a Rust file that has a new word which the tests use, in its signature."""
    old_signatures = list(_signatures(path, project.before.get(path, b"")))
    for name, signature in _signatures(path, project.after.get(path, b"")):
        old_words = {word for old_name, old in old_signatures if old_name == name for word in _WORD.findall(old)}
        python_names = {name, name.removeprefix("get_"), *re.findall(r'name = "(\w+)"', signature)}
        # A new declaration counts by its name, and an old one by its new parameters.
        words = set(re.findall(r"(\w+):", signature)) | python_names if old_words else python_names
        if not test_words.isdisjoint(words - old_words):
            yield f"`{path}`: `{signature}`"


def _signatures(path: str, content: bytes) -> Iterator[tuple[str, str]]:
    """Yields the name of each declaration, and its PyO3 attributes and header on one line."""
    for node in syntax_trees.walk(syntax_trees.parse(path, content)):
        if node.type not in _DECLARATIONS:
            continue
        body = node.child_by_field_name("body") or node.child_by_field_name("value")
        header = (node.text or b"")[: (body.start_byte if body else node.end_byte) - node.start_byte]
        parts = [re.sub(r"//.*", "", header.decode(errors="replace"))]
        sibling = node.prev_named_sibling
        while sibling and (sibling.type == "attribute_item" or sibling.type.endswith("comment")):
            if _PYTHON_ATTRIBUTE.match(text_of(sibling)):
                parts.insert(0, text_of(sibling))
            sibling = sibling.prev_named_sibling
        yield text_of(node.child_by_field_name("name")), " ".join(" ".join(parts).split()).rstrip(" =")
