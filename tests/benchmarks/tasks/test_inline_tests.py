"""The leak check and the protection of helpers, on files that hold both code and tests."""

import pytest

from benchmarks.tasks import inline_tests
from benchmarks.tasks.preparation import assertion_helpers
from benchmarks.tasks.specs import leaks
from sandboxes.harness import path_matcher
from sandboxes.recipes.project_files import find_test_data
from tests.sandboxes.recipes.rust.test_recipe import RECIPE, commit
from tests.support.rust import CODE, FIXED, function, module

HALVE = "use std::cmp::max;\npub fn halve(number: i32) -> Option<i32> {\n    Some(max(number, 0) >> 1)\n}\n"
CASES = [f"assert_eq!(halve({number * 2}), Some({number}));" for number in range(3)]


def separated(before, changes):
    return inline_tests.separate_tests(commit(before, changes), RECIPE)


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("Return `Some(max(number, 0) >> 1)`.", {"reference"}),
        ("\n".join(CASES), {"hidden_test"}),
        ("```rust\npub fn halve(number: i32) -> Option<i32> {\n```", set()),
        ("Add `pub fn halve(number: i32) -> Option<i32>`, which gives `Some(2)` for 4.", set()),
    ],
)
def test_a_quotation_of_a_mixed_file_is_known_for_what_it_quotes(text, kinds):
    project = separated({}, {"src/lib.rs": CODE + HALVE + module(function("halves", "\n".join(CASES)))})
    solution = leaks.Solution("ab" * 20, "", "", project.before, project.after, project.code, project.tests)
    assert {leak.kind for leak in leaks.find_leaks(text, solution)} == kinds


def test_a_data_file_that_only_inline_tests_name_is_test_data():
    code = FIXED + 'const TABLE: &str = include_str!("table.csv");\n'
    test = function("adds", 'check(include_str!("sums.csv"), "table.csv");')
    project = separated({}, {"src/lib.rs": code + module(test), "src/sums.csv": "5", "src/table.csv": "1"})
    assert find_test_data(project, ["src/sums.csv", "src/table.csv"], RECIPE.classify) == ["src/sums.csv"]


def test_a_helper_is_what_the_inline_tests_call_and_not_what_the_code_beside_them_does():
    helper = "pub fn assert_same(a: i32, b: i32) {\n    assert!(a == b);\n}\n"
    caller = "pub fn parse() {\n    expect_digit();\n}\n"
    before = {"src/lib.rs": CODE + helper + caller, "src/digits.rs": "pub fn expect_digit() {\n}\n"}
    project = separated(
        before, {"src/lib.rs": FIXED + helper + caller + module(function("a", "assert_same(add(2, 3), 5);"))}
    )
    helpers = assertion_helpers.find_helpers(project, {"src/lib.rs"}, RECIPE.classify, path_matcher(("tests/",)))
    assert helpers.names == {"src/lib.rs": ("assert_same",)}
