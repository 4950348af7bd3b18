"""Gives upstream's test modules the imports that they inherit through `use super::*`, where a patch lacks them.

A right fix need not import what upstream's does, and no spec could list such imports. It runs on the host too.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sandboxes.recipes.rust.runtime import items
from sandboxes.recipes.rust.runtime.inline_tests import decode, encode
from sandboxes.recipes.rust.runtime.items import Item, Scope

_TOKEN = re.compile(r"[\w#]+|[{},;*]")
_INHERITS = re.compile(rb"\bsuper\s*::\s*(?:\{[^;]{0,500}?)?\*")
# A test can call the methods of these standard traits without naming them.
_STANDARD_TRAITS = {
    *("Borrow", "BufRead", "BuildHasher", "Deref", "DerefMut", "Error", "FromIterator", "FromStr", "Hash", "Hasher"),
    *("Read", "Seek", "TryFrom", "TryInto", "Write"),
}


class Import(NamedTuple):
    """A name that a module of tests gets from the imports of the file around it."""

    name: str
    # The declaration that imports the name from inside the module of tests.
    declaration: str


def find_inherited(parent: bytes, tests: bytes) -> list[Import]:
    """Returns the imports of a file that a module of tests in it, whose content is `tests`, appears to rely on."""
    code = items.mask(tests)
    if not _INHERITS.search(code):
        return []
    scope = items.parse(parent)
    local_names = {item.name for item in scope.items if item.kind in ("mod", "enum")}
    own_names = _bound_names(tests, items.parse(tests))
    used = set(re.findall(r"(?<![\w.])(?<!::)(?:[A-Z]\w*|\w+(?=::|[(!]))", decode(code)))
    found = []
    for item in scope.items:
        for name, path in _leaves(parent, item) if not item.is_test else ():
            is_trait = path[0] in ("std", "core") and path[-1] in _STANDARD_TRAITS
            if (name in used or is_trait) and name not in own_names:
                path = path[1:] if path[0] == "self" else path
                prefix = "super::" if path[0] == "super" or path[0] in local_names else ""
                conditions = "".join(f"#[{decode(text)}] " for text in item.attributes if text.startswith(b"cfg("))
                found.append(Import(name, f"{conditions}use {prefix}{'::'.join(path)} as {name};"))
    return found


def missing_declarations(parent: bytes, wanted: Sequence[Import]) -> bytes:
    """Returns the declarations of those imports whose names a patched file does not have."""
    bound = _bound_names(parent, items.parse(parent))
    return encode("".join(f"\n{declaration}\n" for name, declaration in wanted if name not in bound))


def _bound_names(source: bytes, scope: Scope) -> set[str]:
    """Returns the names that a scope's items define or import."""
    defined = {item.name for item in scope.items if item.kind not in ("use", "impl")}
    return defined.union(name for item in scope.items for name, _ in _leaves(source, item)) - {"_"}


def _leaves(source: bytes, item: Item) -> Iterator[tuple[str, list[str]]]:
    """Yields each name that a `use` declaration binds, with the segments of its path. Other items yield nothing."""
    tokens = _TOKEN.findall(decode(items.mask(source[item.head : item.end]))) if item.kind == "use" else []
    prefixes: list[list[str]] = [[]]
    words: list[str] = []
    for token in tokens[tokens.index("use") + 1 :] if "use" in tokens else ():
        if token == "{":
            prefixes.append(prefixes[-1] + words)
            words = []
        elif token in ("}", ",", ";"):
            has_alias = words[-2:-1] == ["as"]
            path = prefixes[-1] + (words[:-2] if has_alias else words)
            path = path[:-1] if path[-1:] == ["self"] else path
            if words and path not in (["self"], []) and path[-1] != "*":
                yield words[-1] if has_alias else path[-1], path
            words = []
            prefixes = prefixes[:-1] if token == "}" and len(prefixes) > 1 else prefixes
        else:
            words.append(token)
