"""Finds the tests that a commit adds or extends, and the cases in each: its assertions, or the rows of its table."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING

from benchmarks.tasks.source_code import doc_comments, words
from benchmarks.tasks.source_code.changed_files import ChangedFile
from fullbench.util.text import has_whole_words
from sandboxes.recipes import syntax_trees
from sandboxes.recipes.syntax_trees import ancestors, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

# A spec may show this many cases of one behaviour, if another stays hidden.
MAX_SHOWN_CASES = 2

_MAX_EXAMPLE_LINES = 36
_OMISSION = "..."
# The names of the grammars' nodes.
_FUNCTIONS = {"function_definition", "function_declaration", "function_item", "method_declaration"}
_TABLES = {
    *("list", "tuple", "dictionary", "array", "object", "literal_value", "array_expression", "token_tree"),
    *("array_initializer", "element_value_array_initializer", "argument_list"),
}
_STATEMENTS = {"expression_statement", "assert_statement", "with_statement", "if_statement", "try_statement"}
_BLOCKS = {"block", "statement_block", "statement_list", "compound_statement"}
_LOOPS = {"for_statement", "for_in_statement", "for_expression", "enhanced_for_statement"}

_TEST_NAME = re.compile(r"(?i)test|example|fuzz")
_TEST_MARK = re.compile(r"#\[[\w:]*test|@\w*Test\b")
_TEST_CALL = re.compile(r"(?:\w+\.)?(?:it|test|specify)(?:\.\w+)*(?:\(.*\))?", re.DOTALL)
_ASSERTION = re.compile(
    r"(?i)assert|expect|\bshould\b|require\.|raises|warns|verify|\bcheck\w*[(!]|\bfail\w*\("
    r"|\bt\.(?:error|fatal|equal|same|strict|ok|not|match|throws|is|true|false|deep|has)"
)
# A check that a step did not fail, which is part of a case's set-up.
_ERROR_GUARD = re.compile(r"if err != nil|t\.(?:Fatal|Error)f?\(.*\berr\)$|\w+\.NoError\(|assert not result\.exception")
# What stands just before or after a table whose rows are each a case.
_BEFORE_TABLE = re.compile(rb"(?:\.each|Stream\.of|\bin|\bof|\brange [^{]*)\s*\(?&?\s*$")
_AFTER_TABLE = re.compile(rb"\)?\s*\.(?:forEach|map|iter|into_iter)\b")
_ASSIGNED_NAME = re.compile(r"(?:(?:pub|private|static|final|const|let|var|mut|[\w<>\[\]]+(?= \w+ =)) )*(\w+)")


@dataclass(frozen=True)
class Case:
    """An assertion, or a row of a table, that a commit adds to a test."""

    # Counted from 0.
    rows: range
    text: str


@dataclass(frozen=True)
class NewTest:
    """A test that a commit adds or extends, or a table of cases that stands in a file by itself."""

    file: ChangedFile
    # It is empty for a table that belongs to no test.
    name: str
    description: str
    # The rows of the test, with those of any table outside it that it reads.
    rows: tuple[int, ...]
    cases: tuple[Case, ...]
    # The rows of its cases from before the commit.
    old_case_rows: frozenset[int]

    def is_named_by(self, test_id: str) -> bool:
        """Tells whether a test's id, as its runner reports it, may be this test's."""
        return bool(self.name) and has_whole_words(test_id, self.name)

    def source_with(self, shown: Collection[Case]) -> str:
        """Returns the test's source without its new cases, but for these."""
        return self._render(self._rows_with(shown))

    def example(self, shown: Collection[Case]) -> str:
        """Returns the test's source with only these cases, or an empty string if that cannot be made short."""
        shown_rows = {row for case in shown for row in case.rows}
        rows = [row for row in self._rows_with(shown) if row in shown_rows or row not in self.old_case_rows]
        if len(rows) > _MAX_EXAMPLE_LINES:
            # What leads up to a case is what it needs.
            rows = [row for row in rows if row <= max(shown_rows)]
        if len(rows) > _MAX_EXAMPLE_LINES:
            rows = [row for row in rows if row == self.rows[0] or row in self.file.new_rows or row in shown_rows]
        return self._render(rows) if len(rows) <= _MAX_EXAMPLE_LINES else ""

    def _rows_with(self, shown: Collection[Case]) -> list[int]:
        hidden_rows = {row for case in self.cases if case not in shown for row in case.rows}
        return [row for row in self.rows if row not in hidden_rows]

    def _render(self, rows: Sequence[int]) -> str:
        lines = self.file.after.decode(errors="replace").split("\n")
        kept = set(rows)
        rendered: list[str] = []
        for row in self.rows:
            line = lines[row].rstrip().expandtabs(4)
            is_after_omission = bool(rendered) and rendered[-1].strip() == _OMISSION
            if row in kept and (line or not is_after_omission):
                rendered.append(line)
            elif line and not is_after_omission:
                rendered.append(line.removesuffix(line.lstrip()) + _OMISSION)
        return textwrap.dedent("\n".join(rendered)).strip("\n")


def find_new_tests(files: Iterable[ChangedFile]) -> list[NewTest]:
    """Returns the tests to which a commit adds any line, in any of these test files that has a grammar."""
    return [test for file in files if syntax_trees.can_parse(file.path) for test in _tests_in(file)]


def group_by_behaviour(tests: Iterable[NewTest]) -> list[list[NewTest]]:
    """Groups the tests that check one behaviour.

    A test with several cases is a group by itself. Tests with one case each belong together if their names mostly
    agree.
    """
    groups: list[list[NewTest]] = []
    for test in tests:
        similar = (group for group in groups if _are_cases_of_one_behaviour(group[0], test))
        if group := next(similar, None):
            group.append(test)
        else:
            groups.append([test])
    return groups


def may_show(shown: int, group: Iterable[NewTest]) -> bool:
    """Tells whether a spec may show this many of a behaviour's new cases."""
    return shown <= MAX_SHOWN_CASES and shown < sum(len(test.cases) for test in group)


def _are_cases_of_one_behaviour(first: NewTest, second: NewTest) -> bool:
    if len(first.cases) != 1 or len(second.cases) != 1:
        return False
    ours, theirs = words.key_words(first.name), words.key_words(second.name)
    return bool(ours & theirs) and 2 * len(ours & theirs) >= min(len(ours), len(theirs))


def _tests_in(file: ChangedFile) -> Iterator[NewTest]:
    root = syntax_trees.parse(file.path, file.after)
    definitions = list(_test_definitions(root))
    test_nodes = {node for _, node in definitions}
    # The declarations outside any test that hold a table with new rows, such as a list of cases at the top of the file.
    outside: dict[Node, list[Node]] = {}
    for node in syntax_trees.walk(root):
        if node.type in _TABLES and file.is_new(node) and _is_table(node) and test_nodes.isdisjoint(ancestors(node)):
            declaration = _outermost_declaration(node)
            outside.setdefault(declaration, _rows_of(node))
    unread = dict(outside)
    for name, node in definitions:
        used_words = set(re.findall(r"\w+", text_of(node)))
        read = {each: rows for each, rows in outside.items() if _declared_name(each) in used_words}
        if read or file.is_new(node):
            table_rows = [row for rows in read.values() for row in rows] or _own_table_rows(file, node)
            cases = table_rows if any(map(file.is_new, table_rows)) else list(_assertions(node))
            yield _new_test(file, name, _describe(node), [*read, node], cases or [node])
            unread = {each: rows for each, rows in unread.items() if each not in read}
    if not definitions:
        yield from (_new_test(file, "", "", [each], rows) for each, rows in unread.items())


def _new_test(file: ChangedFile, name: str, description: str, parts: list[Node], cases: list[Node]) -> NewTest:
    first_new_row = min((row for part in parts for row in _rows(part) if row in file.new_rows), default=0)
    # If the commit changes only a test's set-up, the assertions after that change check something new.
    new_cases = list(filter(file.is_new, cases)) or [case for case in cases if case.start_point.row > first_new_row]
    rows = sorted({row for part in parts for row in (*_attribute_rows(part), *_rows(part))})
    return NewTest(
        file=file,
        name=name,
        description=description if file.is_new(parts[-1]) else "",
        rows=tuple(rows),
        cases=tuple(Case(_rows(case), text_of(case)) for case in new_cases),
        old_case_rows=frozenset(row for case in cases if case not in new_cases for row in _rows(case)),
    )


def _test_definitions(root: Node) -> Iterator[tuple[str, Node]]:
    """Yields the name and the node of each test. Of tests that are nested, only the innermost count."""
    found = [(name, node) for node in syntax_trees.walk(root) if (name := _test_name(node))]
    for (name, node), following in zip(found, [*(node for _, node in found[1:]), None], strict=False):
        if not (following and following.start_byte < node.end_byte and node.type == "call_expression"):
            yield name, node.parent if node.parent and node.parent.type == "decorated_definition" else node


def _test_name(node: Node) -> str:
    """Returns a test's name or title, or an empty string if the node is not a test."""
    if node.type in _FUNCTIONS:
        declarator = node.child_by_field_name("declarator")
        name = text_of(
            node.child_by_field_name("name") or (declarator and declarator.child_by_field_name("declarator"))
        )
        marks = " ".join(map(text_of, [*_attributes(node), *node.named_children[:1]]))
        # A function in C has no mark, and is a test if it takes one.
        is_test = _TEST_NAME.match(name) or _TEST_MARK.search(marks) or "kunit *" in text_of(declarator)
        return name.strip("`") if is_test else ""
    if node.type == "call_expression" and (arguments := node.child_by_field_name("arguments")):
        title = arguments.named_child(0) if arguments.named_child_count > 1 else None
        is_titled = title and title.type in ("string", "template_string")
        if is_titled and _TEST_CALL.fullmatch(text_of(node.child_by_field_name("function"))):
            # Only the part before a placeholder is the same in every case's title.
            return re.split(r"\$\{|%[a-z]|\$\w", text_of(title)[1:-1].replace("\\", ""))[0].strip() or "test"
    return ""


def _describe(test: Node) -> str:
    """Returns a test's docstring, or else the comment above it."""
    function = test.child_by_field_name("definition") or test
    return inspect.cleandoc(doc_comments.docstring_of(function)) or doc_comments.comment_above(test)


def _attributes(node: Node) -> Iterator[Node]:
    """Yields the attributes above a Rust function, which are not part of its node."""
    while (previous := node.prev_named_sibling) and previous.type == "attribute_item":
        yield previous
        node = previous


def _attribute_rows(node: Node) -> Iterator[int]:
    return (row for attribute in _attributes(node) for row in _rows(attribute))


def _rows(node: Node) -> range:
    return range(node.start_point.row, node.end_point.row + 1)


def _rows_of(table: Node) -> list[Node]:
    return [child for child in table.named_children if "comment" not in child.type]


def _is_table(node: Node) -> bool:
    """Tells whether a node lists several values, each on lines of its own."""
    if node.type not in _TABLES or len(rows := _rows_of(node)) < 2:
        return False
    if node.type == "argument_list" and not text_of(node.parent).startswith(("Stream.of", "Arrays.asList", "List.of")):
        return False
    is_inside = node.start_point.row < rows[0].start_point.row
    return is_inside and all(first.end_point.row < second.start_point.row for first, second in pairwise(rows))


def _outermost_declaration(node: Node) -> Node:
    """Returns the statement or member that holds a node, at the top of its file, module or class."""
    for above in ancestors(node):
        if not above.parent or above.type in ("class_body", "declaration_list"):
            break
        node = above
    return node


def _declared_name(declaration: Node) -> str:
    match = _ASSIGNED_NAME.match(text_of(declaration.child_by_field_name("name") or declaration))
    return match[1] if match else ""


def _own_table_rows(file: ChangedFile, test: Node) -> list[Node]:
    """Returns the rows of the tables of cases inside a test. A list that is one case's input or result is not one."""
    rows: list[Node] = []
    for node in syntax_trees.walk(test):
        is_in_a_row = bool(rows) and node.start_byte < rows[-1].end_byte
        if not is_in_a_row and _is_table(node) and _holds_cases(file, node, test):
            rows += _rows_of(node)
    return rows


def _holds_cases(file: ChangedFile, table: Node, test: Node) -> bool:
    above = list(takewhile(lambda node: node.type not in _BLOCKS and node != test, ancestors(table)))
    if any(node.type in ("decorator", "annotation") for node in above):
        return True
    if table.type in ("dictionary", "object"):
        return False
    line_start = file.after.rfind(b"\n", 0, table.start_byte) + 1
    if _BEFORE_TABLE.search(file.after[line_start : table.start_byte]) or _AFTER_TABLE.match(
        file.after, table.end_byte
    ):
        return True
    statement = above[-1] if above else table
    if statement.type in _LOOPS:
        return True
    name = re.escape(_declared_name(statement))
    if name and re.search(rf"(?:\brange|\bin|\bof|:) &?{name}\b(?![(:])|\b{name}\.(?:forEach|iter)", text_of(test)):
        return True
    # A list under a key, to which the commit adds a row, is a list of cases for a helper.
    is_extended = not all(map(file.is_new, _rows_of(table)))
    return bool(table.parent and table.parent.type == "pair") and is_extended


def _assertions(test: Node) -> Iterator[Node]:
    """Yields the innermost statements of a test that assert something."""
    found = [node for node in syntax_trees.walk(test) if node != test and _is_assertion(node)]
    found = [node for node in found if not _ERROR_GUARD.match(text_of(node))] or found
    end = 0
    for index, node in enumerate(found):
        holds_several = len(found) > index + 2 and found[index + 2].start_byte < node.end_byte
        if node.start_byte >= end and not holds_several:
            yield node
            end = node.end_byte


def _is_assertion(node: Node) -> bool:
    is_statement = node.type in _STATEMENTS or (node.type in ("call_expression", "macro_invocation"))
    is_in_block = bool(node.parent and node.parent.type in _BLOCKS)
    is_docstring = bool(node.named_children) and node.named_children[0].type == "string"
    return is_statement and is_in_block and not is_docstring and bool(_ASSERTION.search(text_of(node)))
