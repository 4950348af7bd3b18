"""The wrong changes that are made to the lines which a fix adds."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.tasks.source_code.changed_files import ChangedFile
from benchmarks.tasks.source_code.mutations import MutationKind, find_mutations
from sandboxes.recipes import syntax_trees

BRACES = "if (a < b) {\n  count(7);\n}\n"
FIXES = {
    "a.py": "def f(a, b):\n    if a < b:\n        count(7)\n",
    "a.js": f"function f(a, b) {{\n{BRACES}}}\n",
    "a.ts": f"function f(a: number, b: number): void {{\n{BRACES}}}\n",
    "a.tsx": f"function f(a: number, b: number): void {{\n{BRACES}}}\n",
    "a.c": f"void f(int a, int b) {{\n{BRACES}}}\n",
    "A.java": f"class A {{ void f(int a, int b) {{\n{BRACES}}}\n}}\n",
    "a.kt": "fun f(a: Int, b: Int) {\nif (a < b) {\n  count(7)\n}\n}\n",
    "a.go": "package a\nfunc f(a, b int) {\nif a < b {\n  count(7)\n}\n}\n",
    "a.rs": "fn f(a: u8, b: u8) {\nif a < b {\n  count(7);\n}\n}\n",
}


def mutations_of(path, after, before=""):
    return find_mutations([ChangedFile(path, before.encode(), after.encode())])


def changed_lines(path, after, before=""):
    found = mutations_of(path, after, before)
    return [mutation.content.decode().split("\n")[mutation.line - 1].strip() for mutation in found]


@pytest.mark.parametrize("path", FIXES)
def test_each_language_gets_each_kind_and_still_parses(path):
    found = mutations_of(path, FIXES[path])
    assert [mutation.kind for mutation in found] == list(MutationKind)
    assert all(syntax_trees.has_valid_syntax(path, mutation.content) for mutation in found)


@pytest.mark.parametrize(
    ("path", "lines"),
    [
        ("a.py", ["if (not (a < b)):", "pass", "if a <= b:", "count(8)"]),
        ("a.js", ["if (!(a < b)) {", "", "if (a <= b) {", "count(8);"]),
        ("a.go", ["if !(a < b) {", "", "if a <= b {", "count(8)"]),
    ],
)
def test_the_changes_are_the_usual_ones(path, lines):
    assert changed_lines(path, FIXES[path]) == lines


def test_only_the_lines_that_the_fix_adds_are_changed():
    before = "def f(a):\n    count(7)\n"
    assert changed_lines("a.py", "def f(a):\n    if a:\n        count(7)\n", before) == ["if (not (a)):"]


def test_a_comparison_outside_a_condition_is_flipped_too():
    assert changed_lines("a.py", "def f(a, b):\n    return a == b\n") == ["return a != b"]


def test_a_ternary_and_a_boolean_are_changed():
    lines = changed_lines("a.py", "def f(a, b):\n    return True if a else b\n")
    assert lines == ["return True if (not (a)) else b", "return False if a else b"]


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", 'def f():\n    """Says 1."""\n    logger.debug("%d", 1)\n    assert 1 < 2\n'),
        ("a.py", "if TYPE_CHECKING:\n    import os\n"),
        ("a.py", "def f(a):\n    while a == a:\n        return a\n"),
        ("a.rs", "#[repr(align(8))]\nstruct A;\nfn f(a: A) -> V {\n  if let B = a {}\n  Vec::with_capacity(4)\n}\n"),
        ("a.rb", "if a < 1\n  b\nend\n"),
    ],
)
def test_what_no_test_could_notice_or_would_only_hang_is_left_alone(path, source):
    assert mutations_of(path, source) == []


@given(st.sampled_from(sorted(FIXES)), st.data())
def test_any_damaged_file_gives_only_mutations_that_change_it(path, data):
    pieces = [*FIXES[path].encode().split(b" "), b"\xff", b"\n", b"\r\n", "é".encode()]
    source = b" ".join(data.draw(st.lists(st.sampled_from(pieces), max_size=30)))
    assert all(mutation.content != source for mutation in find_mutations([ChangedFile(path, b"", source)]))
