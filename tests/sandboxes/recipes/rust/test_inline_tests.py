"""The lexer that finds test items, and the splitting of a file's change into tests and code."""

import random

import pytest

from sandboxes.recipes import syntax_trees
from sandboxes.recipes.rust.runtime import imports, inline_tests, items, modules
from sandboxes.recipes.rust.runtime.inline_tests import find_tests, replace_tests, without_test_changes

EXPRESSIONS = [
    *('"}"', '"\\"}"', '"\\\\"', 'r"\\"', 'r#"" #[test] fn fake() {"#', 'br##"}"#"##', 'c"{"', '"//"', '"/*"'),
    *("'}'", "'\"'", "'\\''", "'\\\\'", "b'{'", "'é'", "'\\u{7d}'", "'a: loop { break 'a }", "r#fn", '"a\n\n}"'),
    *("1 /* } /* \" */ ' */", "[0; 2]", "S { a: 1 }", "if a { 1 } else { 2 }", "{ #[cfg(test)] let a = 1; }"),
]
ITEMS = [
    "pub fn NAME<'a>(x: &'a str) -> [u8; 2] { EXPRESSION }",
    "pub(crate) const fn NAME() -> Grid<{ 1 }> { EXPRESSION }",
    'unsafe extern "C" fn NAME() { EXPRESSION }',
    "const NAME: S = EXPRESSION;",
    "static NAME: S = EXPRESSION;",
    "struct NAME { #[cfg(test)] a: u8 }",
    "struct NAME(u8);",
    "use a::{b, NAME};",
    "mod NAME;",
    "macro_rules! NAME { () => { #[test] fn made() { EXPRESSION } } }",
    "NAME!(EXPRESSION);",
]
TEST_ATTRIBUTES = ["#[cfg(test)]", "#[cfg(all(unix, test))]", "# [ cfg ( test ) ]", "#[cfg(any(all(test, a), test))]"]
CODE_ATTRIBUTES = [
    *("", "#[cfg(not(test))]", '#[cfg(any(test, feature = "a"))]', '#[cfg(feature = "test")]', '#[doc = "]"]'),
    *("#[cfg_attr(test, derive(Debug))]", "/// A test's \"doc.\n", "// #[cfg(test)]\n", "/* #[test] */"),
]


def random_items(rng, tests_rng, depth=0):
    """Returns random items. `tests_rng` alone decides the tests among them, whose names begin with `hidden`."""
    pieces = []
    for _ in range(rng.randint(1, 5)):
        name = f"code{rng.randrange(10**9)}"
        if depth < 2 and rng.random() < 0.3:
            head = rng.choice([f"mod {name}", f"impl<T> {name}<T, {{ 1 }}>"])
            pieces.append(f"{head} {{\n{random_items(rng, tests_rng, depth + 1)}}}\n")
        else:
            pieces.append(f"\n{rng.choice(CODE_ATTRIBUTES)} {random_item(rng, name)} // }}\n")
        name = f"hidden{tests_rng.randrange(10**9)}"
        if tests_rng.random() < 0.3:
            pieces.append(f"\n{tests_rng.choice(TEST_ATTRIBUTES)}\n{random_item(tests_rng, name)}\n")
        elif tests_rng.random() < 0.3:
            pieces.append(f"{tests_rng.choice(['#[test]', '#[tokio::test(a)]'])} fn {name}() {{}}\n")
    return "".join(pieces)


def random_item(rng, name):
    return rng.choice(ITEMS).replace("NAME", name).replace("EXPRESSION", rng.choice(EXPRESSIONS))


def random_file(code_seed, tests_seed):
    return (
        f"// Licence\n\n//! Docs\n#![a]\n{random_items(random.Random(code_seed), random.Random(tests_seed))}".encode()
    )


def heads(scope):
    """Yields where each item begins, by our lexer."""
    for item in scope.items:
        yield item.head
        yield from heads(item.body) if item.body else ()


def parsed_heads(block):
    """Yields where each item begins, by tree-sitter."""
    for node in block.named_children:
        if not node.type.endswith(("comment", "attribute_item", "empty_statement")):
            yield node.start_byte
        if node.type in ("mod_item", "impl_item") and (body := node.child_by_field_name("body")):
            yield from parsed_heads(body)


def test_the_lexer_finds_the_items_that_tree_sitter_does():
    for seed in range(300):
        source = random_file(seed, seed + 1000)
        root = syntax_trees.parse("a.rs", source)
        assert not root.has_error, source
        assert list(heads(items.parse(source))) == list(parsed_heads(root)), source


def test_the_test_items_are_found_and_no_others():
    for seed in range(200):
        source = random_file(seed, seed + 1000)
        assert len(find_tests(source)) == source.count(b"hidden"), source
        assert b"hidden" not in replace_tests(source, [])
        assert replace_tests(source, []).count(b"code") == source.count(b"code")


def test_a_change_to_only_tests_or_only_code_is_known_for_what_it_is():
    for seed in range(200):
        before, other_tests = random_file(seed, 1000), random_file(seed, seed + 2000)
        other_code = before.replace(b"code", b"kode")
        assert without_test_changes(before, other_tests) == before
        assert without_test_changes(before, other_code) == other_code


def test_upstream_s_tests_take_the_place_of_any_others():
    for seed in range(200):
        upstream, patched = random_file(seed, 1000), random_file(seed, seed + 2000)
        assert replace_tests(patched, find_tests(upstream)) == upstream


def test_any_bytes_are_accepted():
    rng = random.Random(0)
    pieces = [bytes([byte]) for byte in b"{}[]()#!;'\"\\/*r\n \xff\x01"] + [
        b"mod a",
        b"#[test]",
        b"#[cfg(test)]",
        b"fn",
    ]
    for _ in range(2000):
        before, after = (b"".join(rng.choices(pieces, k=30)) for _ in range(2))
        assert len(items.mask(after)) == len(after)
        assert without_test_changes(after, after) == after
        assert imports.find_inherited(b"use " + before, after) == []
        assert imports.missing_declarations(b"use " + before, []) == b""
        assert len(without_test_changes(before, after)) <= len(before) + len(after) + 1


def test_the_reference_of_a_mixed_change_has_the_new_code_and_the_old_tests():
    before = b"fn a() { 1 }\n\n#[cfg(test)]\nmod tests { old }\n"
    after = b"fn a() { 2 }\n\n#[cfg(test)]\nmod tests { new }\n\nfn b() {}\n"
    assert without_test_changes(before, after) == after.replace(b"new", b"old")


def test_a_change_to_the_spaces_in_a_string_is_code():
    before = b'fn a() { "x  y" }\n#[test] fn old() {}\n'
    assert without_test_changes(before, b'fn a() { "x y" }\n') == before.replace(b"x  y", b"x y")


def test_a_file_that_is_all_tests_has_no_code():
    assert without_test_changes(b"", b"#![cfg(test)]\nfn helper() {}\n") == b""


def test_a_test_macro_stays_above_the_modules_that_use_it():
    upstream = b"use a;\n#[cfg(test)]\n#[macro_use]\nmod macros;\nmod b;\n"
    assert replace_tests(b"use c;\nmod b;\n", find_tests(upstream)) == upstream.replace(b"use a", b"use c")


def test_a_test_method_gets_a_block_if_the_patch_has_none_like_it():
    upstream = b"impl<T> S<T> {\n#[cfg(test)] fn peek() {}\n}\n"
    restored = replace_tests(b"impl<U> S<U> {}\n", find_tests(upstream))
    assert restored.split() == [*b"impl<U> S<U> {}".split(), *upstream.split()]


def test_a_name_that_the_patch_imports_is_not_imported_again_for_the_tests():
    patched = b"use std::fmt::{Debug, Write};\n"
    assert replace_tests(patched, find_tests(b"#[cfg(test)]\nuse std::fmt::Write;\n")) == patched


def test_bytes_that_are_not_utf_8_and_windows_line_ends_are_kept():
    source = b"// caf\xe9\r\nfn a() {}\r\n#[test]\r\nfn b() { /* \xff */ }\r\n"
    assert replace_tests(b"// caf\xe9\r\nfn a() {}\r\n", find_tests(source)) == source
    assert inline_tests.encode(inline_tests.decode(source)) == source


@pytest.mark.parametrize(
    ("source", "file", "path", "is_test"),
    [
        ("mod b;", "src/a/b.rs", "a::b", False),
        ("pub mod r#b;", "src/a/b/mod.rs", "a::b", False),
        ("#[cfg(test)] mod tests;", "src/a/tests.rs", "a::tests", True),
        ("#[cfg(test)] mod b { mod c; }", "src/a/b/c.rs", "a::b::c", True),
        ('#[path = "other.rs"] mod b;', "src/other.rs", "a::b", False),
        ('#[cfg_attr(unix, path = "unix.rs")] mod b;', "src/unix.rs", "a::b", False),
        ("cfg_if! { if #[cfg(unix)] { mod b; } }", "src/a/b.rs", "a::b", False),
        ('automod::dir!("src/more");', "src/more/b-c.rs", "a::b_c", False),
    ],
)
def test_a_module_s_file_is_found(source, file, path, is_test):
    files = {"src/lib.rs": b"mod a;", "src/a.rs": source.encode(), file: b""}
    *_, module = modules.find_modules("src/lib.rs", files, files.__getitem__, "")
    assert (module.file, "::".join(module.path), module.is_test) == (file, path, is_test)


def test_a_module_that_declares_itself_is_found_once():
    files = {"src/lib.rs": b'#[path = "lib.rs"] mod again;'}
    assert len(modules.find_modules("src/lib.rs", files, files.__getitem__, "")) == 1


def test_tests_get_the_imports_that_they_inherit_upstream_and_a_patch_lacks():
    upstream = b"""
        use std::{cmp::{self, Ordering}, fmt::Write as _, time::*};
        #[cfg(unix)] use super::{Kept, unused};
        use self::inner::Part as Piece;
        mod inner;
    """
    tests = b"use super::*; use std::cmp::Ordering; fn a() { let unused = cmp::max(Kept, Piece, Ordering::Less); }"
    inherited = imports.find_inherited(upstream, tests)
    assert imports.missing_declarations(b"struct Piece;", inherited).split(b"\n")[1::2] == [
        b"use std::cmp as cmp;",
        b"use std::fmt::Write as _;",
        b"#[cfg(unix)] use super::super::Kept as Kept;",
    ]
    assert inherited[-1].declaration == "use super::inner::Part as Piece;"
