"""Takes the test items out of a Rust file, and puts them into another version of it. It runs on the host too."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sandboxes.recipes.rust.runtime import items
from sandboxes.recipes.rust.runtime.items import Item, Scope

# A file in which this finds nothing has no test items, and need not be parsed.
_MAY_HAVE_TESTS = re.compile(rb"test|bench|quickcheck")
_IMPORTED_NAME = re.compile(r"\b(\w+)\s*[,;}]")


class InlineTest(NamedTuple):
    """An item that exists only for tests, and where it stood in its file."""

    # The source that opens each module or `impl` block around it, up to the brace. The outermost comes first.
    scopes: Sequence[str]
    # What identifies this item, and the nearest items of code before and after it. A missing neighbour's is empty.
    key: str
    previous_key: str
    next_key: str
    text: str


def find_tests(source: bytes) -> list[InlineTest]:
    """Returns the outermost test items of a file, in order."""
    return list(_tests_in(source, items.parse(source), ())) if _MAY_HAVE_TESTS.search(source) else []


def replace_tests(source: bytes, tests: Sequence[InlineTest]) -> bytes:
    """Returns a file with these test items in place of its own. Any module or block that they need is added."""
    if not tests and not _MAY_HAVE_TESTS.search(source):
        return source
    return _replace_in_file(source, items.parse(source), tests, adds_scopes=True)


def without_test_changes(before: bytes, after: bytes) -> bytes:
    """Returns a file as it is after a commit, with its test items as they were before."""
    if not (_MAY_HAVE_TESTS.search(before) or _MAY_HAVE_TESTS.search(after)):
        return after
    old, new = items.parse(before), items.parse(after)
    if new.is_test and (old.is_test or not before):
        return before
    old_tests = list(_tests_in(before, old, ()))
    if [test.text.strip() for test in old_tests] == [test.text.strip() for test in _tests_in(after, new, ())]:
        return after
    if list(filter(None, _code(before, old, 0, len(before)))) == list(filter(None, _code(after, new, 0, len(after)))):
        return before
    return _replace_in_file(after, new, old_tests, adds_scopes=False)


def decode(source: bytes) -> str:
    """Returns source as text that `encode` turns back into the same bytes."""
    return source.decode(errors="surrogateescape")


def encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _tests_in(source: bytes, scope: Scope, scopes: tuple[str, ...]) -> Iterator[InlineTest]:
    previous_key = ""
    waiting: list[Item] = []
    for item in [*scope.items, None]:
        if item and item.is_test:
            waiting.append(item)
            continue
        key = _key(source, item) if item else ""
        for test in waiting:
            yield InlineTest(scopes, _key(source, test), previous_key, key, decode(source[test.start : test.end]))
        waiting = []
        previous_key = key
        if item and item.body:
            yield from _tests_in(source, item.body, (*scopes, _opening(source, item)))


def _code(source: bytes, scope: Scope, start: int, end: int) -> Iterator[bytes]:
    """Yields the pieces of source between two positions that are not tests, without the white space around them."""
    yield source[start : scope.start].strip()
    for item in scope.items:
        if item.body and not item.is_test:
            yield from _code(source, item.body, item.start, item.end)
        elif not item.is_test:
            yield source[item.start : item.end].strip()
    yield source[scope.end : end].strip()


def _key(source: bytes, item: Item) -> str:
    """Returns what identifies an item among its neighbours, whatever its body is."""
    if item.kind == "use":
        return " ".join(decode(source[item.head : item.end]).split())
    return _opening(source, item) if item.kind == "impl" else f"{item.kind} {item.name}"


def _opening(source: bytes, item: Item) -> str:
    """Returns the source that opens a block, with its `cfg` attributes and without its visibility."""
    conditions = [f"#[{decode(attribute)}] " for attribute in item.attributes if attribute.startswith(b"cfg(")]
    head = decode(source[item.head : item.body.opening if item.body else item.head])
    head = f"mod {item.name}" if item.kind == "mod" else re.sub(r"//.*", "", head)
    return " ".join("".join([*conditions, head]).split())


def _replace_in_file(source: bytes, scope: Scope, tests: Sequence[InlineTest], adds_scopes: bool) -> bytes:
    prologue = source[: scope.start]
    if tests and prologue and not scope.items and not prologue.endswith(b"\n"):
        # The file may end in a comment.
        prologue += b"\n"
    return b"".join([prologue, *_replace(source, scope, tests, adds_scopes), source[scope.end :]])


def _replace(source: bytes, scope: Scope, tests: Sequence[InlineTest], adds_scopes: bool) -> Iterator[bytes]:
    """Yields the source of a scope's items, with `tests` in place of its test items."""
    nested: dict[str, list[InlineTest]] = defaultdict(list)
    for test in tests:
        if test.scopes:
            nested[test.scopes[0]].append(test._replace(scopes=test.scopes[1:]))
    placed = _place(source, scope, [test for test in tests if not test.scopes])
    # A type may have several `impl` blocks that open alike.
    last_blocks = {_opening(source, item): item for item in scope.items if item.body and not item.is_test}
    for index, item in enumerate(scope.items):
        yield from placed[index]
        if item.is_test:
            continue
        if not item.body:
            yield source[item.start : item.end]
            continue
        opening = _opening(source, item)
        keys = {_key(source, member) for member in item.body.items}
        inner = [test for test in nested[opening] if item is last_blocks[opening] or test.key in keys]
        nested[opening] = [test for test in nested[opening] if test not in inner]
        yield source[item.start : item.body.start]
        yield from _replace(source, item.body, inner, adds_scopes)
        yield source[item.body.end : item.end]
    for opening, inner in nested.items():
        # An `impl` of a trait cannot be split in two.
        if inner and adds_scopes and not re.search(r"\b(?:for(?! ?<)|trait)\b", opening):
            body = b"".join(_replace(b"", items.parse(b""), inner, adds_scopes))
            yield b"\n%s {\n%s\n}\n" % (encode(opening), body)
    yield from placed[len(scope.items)]


def _place(source: bytes, scope: Scope, tests: Sequence[InlineTest]) -> dict[int, list[bytes]]:
    """Returns the text of the tests to put before each of a scope's items, by the item's index.

    Their places matter, because a macro can be used only below its definition.
    """
    placed: dict[int, list[bytes]] = defaultdict(list)
    if not tests:
        return placed
    indexes = {(item.is_test, _key(source, item)): index for index, item in reversed(list(enumerate(scope.items)))}
    imports = [item for item in scope.items if item.kind == "use" and not item.is_test and not item.attributes]
    imported = {name for item in imports for name in _IMPORTED_NAME.findall(_key(source, item))} - {"_", "self"}
    index = 0
    for test in tests:
        names = _IMPORTED_NAME.findall(test.key) if test.key.startswith("use ") else []
        # The code may now import what only the tests did, and a second import of a name is an error.
        if names and imported.issuperset(names) and (True, test.key) not in indexes:
            continue
        index = max(index, _best_index(test, indexes, len(scope.items)))
        placed[index].append(encode(test.text))
    return placed


def _best_index(test: InlineTest, indexes: dict[tuple[bool, str], int], item_count: int) -> int:
    if (True, test.key) in indexes:
        return indexes[True, test.key]
    if not test.next_key:
        return item_count
    if not test.previous_key:
        return 0
    if (False, test.next_key) in indexes:
        return indexes[False, test.next_key]
    return indexes.get((False, test.previous_key), item_count - 1) + 1
