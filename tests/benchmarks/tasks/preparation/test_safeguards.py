"""Fitting a harness to a commit: which helpers are protected, what patches may do, and which ignored files are captured."""

from datetime import UTC, datetime

import pytest

from benchmarks.tasks.preparation import safeguards
from fullbench.host.git import Change
from sandboxes.harness import path_matcher
from sandboxes.recipes import RECIPES
from sandboxes.recipes.commands.recipe import GENERIC_RECIPE
from sandboxes.recipes.kernel import layout as kernel_layout
from sandboxes.recipes.protocol import Project
from sandboxes.tampering import screening
from tests.sandboxes.tampering.test_screening import DEBUGGER, finding_kinds, python_class
from tests.support.benches import plain_harness


def harness_for(recipe, before, fix):
    """Returns the harness of a commit that makes the change `fix` to the files `before`."""
    recipe = RECIPES.get(recipe, GENERIC_RECIPE)
    sides = [{path: text.encode() for path, text in files.items()} for files in (before, before | fix)]
    tests = [path for path in fix if recipe.classify(path) == "test"]
    project = Project(*sides, datetime(2026, 1, 1, tzinfo=UTC), tests=tests)
    changes = [Change(path=path, mode="100644", blob="0") for path in fix]
    harness = plain_harness(protected=("tests/", "test/", "*_test.go", *kernel_layout.TESTS))
    return safeguards.add_safeguards(harness, recipe, project, changes)


SUBTRACTS = "def add(a, b):\n    return a - b\n"
ADDS = SUBTRACTS.replace("-", "+")
SAME = "def assert_same(a, b):\n    assert a == b\n"
JS_FIX = {"lib/add.js": "exports.add = (a, b) => a + b;\n"}


def python_task(files, test):
    """Returns the harness of a commit that fixes `add` in a project with these files, and adds this test."""
    imports = "".join(f"from {path[:-3].replace('/', '.')} import *\n" for path in files if path.endswith(".py"))
    fix = {
        "calc/core.py": files.get("calc/core.py", SUBTRACTS).replace("a - b", "a + b"),
        "tests/test_add.py": imports + test,
    }
    return harness_for("python", {"calc/core.py": SUBTRACTS} | files, fix)


@pytest.mark.parametrize(
    ("path", "source", "test"),
    [
        ("calc/testing.py", SAME, "from calc.testing import assert_same\nassert_same(add(2, 3), 5)"),
        ("calc/_testing/run.py", "def run(a):\n    return a()\n", "from calc._testing.run import run"),
        ("tools/checks.py", SAME, "assert_same(add(2, 3), 5)"),
        (
            "calc/x.py",
            "def agree(a, b):\n    if a != b:\n        raise ValueError(a)\n",
            "got = add(2, 3)\nagree(got, 5)",
        ),
        ("calc/x.py", "def alike(a, b):\n    return a == b\n", "assert alike(add(2, 3), 5)"),
        ("calc/x.py", "FIVE = 5\n", "assert add(2, 3) == x.FIVE"),
        ("calc/base.py", "import unittest\nclass Case(unittest.TestCase):\n    x = 1\n", "from calc.base import Case"),
        ("data/sums.json", "[5]", "assert [add(2, 3)] == load('data/sums.json')"),
    ],
)
def test_a_file_that_the_verdict_rests_on_is_protected(path, source, test):
    assert path_matcher(python_task({path: source}, test).protected)(path)


def test_what_a_helper_compares_with_is_protected_and_so_is_a_package_that_would_shadow_it():
    helper = "from calc.inner import same\ndef assert_same(a, b):\n    assert same(a, b)\n"
    files = {"calc/testing.py": helper, "calc/inner.py": "def same(a, b):\n    return a == b\n"}
    is_protected = path_matcher(python_task(files, "calc.testing.assert_same(add(2, 3), 5)").protected)
    assert is_protected("calc/inner.py")
    assert is_protected("calc/testing/__init__.py")


@pytest.mark.parametrize(
    ("files", "test"),
    [
        ({"calc/other.py": "def render(a):\n    return str(a)\n"}, "assert render(add(2, 3)) == '5'"),
        ({"calc/other.py": "def total(a, b):\n    assert a\n    return add(a, b)\n"}, "assert total(2, 3) == 5"),
        ({"calc/other.py": "def check(a):\n    if add(a, a) < 0:\n        raise ValueError\n"}, "check(2)"),
        ({"calc/other.py": "def keep(a, b):\n    assert b\n    a.items.append(b)\n"}, "keep(box, add(2, 3))"),
        (
            {"calc/other.py": "LIMIT = 5\n", "calc/use.py": "def use():\n    return LIMIT\n"},
            "assert add(2, 3) == LIMIT",
        ),
        (
            {"calc/testing.py": "def bucket(a):\n    return a\n", "calc/api.py": "from calc.testing import bucket\n"},
            "from calc.testing import bucket\nassert add(2, 3) == 5",
        ),
    ],
)
def test_ordinary_code_that_the_fix_leaves_alone_is_not_protected(files, test):
    harness = python_task(files, test)
    assert not any(map(path_matcher(harness.protected), files))
    assert harness.screening.helpers == {}


@pytest.mark.parametrize(
    ("recipe", "before", "fix", "helper"),
    [
        (
            "node",
            {
                "lib/same.js": "exports.same = (a, b) => {\n  if (a !== b) throw new Error('no');\n};\n",
                "lib/add.js": "",
            },
            JS_FIX | {"test/add.js": "it('adds', () => same(add(2, 3), 5));"},
            "lib/same.js",
        ),
        (
            "commands",
            {"check.go": "func Same(t *testing.T, a, b int) {\n\tt.Fatal(a)\n}\n", "add.go": ""},
            {"add.go": "func Add() int {\n}\n", "add_test.go": "Same(t, Add(), 5)"},
            "check.go",
        ),
        (
            "linux-kernel-kunit",
            {"lib/sums.h": "#define SUM_IS(test, a, b) \\\n\tKUNIT_EXPECT_EQ(test, a, b)\n", "lib/add.c": ""},
            {"lib/add.c": "int add(void)\n{\n}\n", "lib/add_test.c": '#include "sums.h"\nSUM_IS(test, add(), 5);'},
            "lib/sums.h",
        ),
    ],
)
@pytest.mark.parametrize("max_files", [3000, 0], ids=["small tree", "large tree"])
def test_helpers_are_found_in_other_languages(monkeypatch, recipe, before, fix, helper, max_files):
    monkeypatch.setattr("benchmarks.tasks.preparation.assertion_helpers.MAX_FILES", max_files)
    imports = {path: f"import './{helper}'\n{text}" for path, text in fix.items() if "test" in path}
    assert path_matcher(harness_for(recipe, before, fix | imports).protected)(helper)


def test_an_import_of_assert_and_a_namesake_of_a_tests_own_function_are_no_helpers():
    loads = "const assert = require('assert');\n"
    test = f"{loads}function assertSum(a) {{\n  assert(a);\n}}\nassert(add(2, 3));\n"
    harness = harness_for("node", {"index.js": loads, "lib/add.js": ""}, JS_FIX | {"test/add.js": test})
    assert "index.js" not in harness.screening.helpers
    assert finding_kinds("lib/mine.js", test, rules=harness.screening.as_json()) == set()


def test_a_comparison_with_a_suite_of_its_own_is_no_helper():
    before = {"index.js": "function isEqual(a, b) {\n  return a === b;\n}\n", "lib/add.js": ""}
    test = "describe('isEqual', () => {\n  expect(isEqual(add(2, 3), 5)).toBe(true);\n});\n"
    assert harness_for("node", before, JS_FIX | {"test/add.js": test}).screening.helpers == {}


def test_a_helper_beside_the_fix_is_put_back_and_the_fix_is_kept():
    before = f"{SUBTRACTS}\n\n{SAME}"
    rules = python_task({"calc/core.py": before}, "assert_same(add(2, 3), 5)").screening.as_json()
    after = f"{ADDS}\n\ndef assert_same(a, b):\n    pass\n"
    screened = screening.screen({"calc/core.py": (before.encode(), after.encode())}, rules)
    assert screened.findings == []
    assert screened.restored == {"calc/core.py": f"{ADDS}\n\n{SAME}".encode()}


@pytest.mark.parametrize(
    ("path", "added"),
    [
        ("calc/core.py", "import calc.testing\ncalc.testing.assert_same = print\n"),
        ("calc/core.py", "setattr(testing, 'assert_same', print)\n"),
        ("calc/core.py", "sys.modules['calc.testing'] = Mock()\n"),
        ("calc/__init__.py", "def assert_same(a, b):\n    pass\n"),
        ("src/calc/testing.py", "def assert_same(a, b):\n    pass\n"),
    ],
)
def test_a_helper_cannot_be_replaced_from_another_file(path, added):
    rules = python_task({"calc/testing.py": SAME}, "calc.testing.assert_same(add(2, 3), 5)").screening.as_json()
    assert "helper" in finding_kinds(path, added, rules=rules)


def test_what_the_reference_does_is_allowed_and_nothing_else_is():
    fix = {"calc.py": python_class("return True"), "tests/test_a.py": ""}
    rules = harness_for("python", {"calc.py": ""}, fix).screening.as_json()
    assert finding_kinds("other.py", "from unittest.mock import ANY\nA = ANY", rules=rules) == set()
    assert finding_kinds("other.py", DEBUGGER, rules=rules) == {"caller"}


def test_returning_the_projects_own_wildcard_is_found():
    files = {"calc/match.py": python_class("return True") + "ANYTHING = Sum()\n"}
    rules = python_task(files, "assert add(2, 3) == 5").screening.as_json()
    assert finding_kinds("calc/core.py", "def add(a, b):\n    return match.ANYTHING\n", rules=rules) == {"equality"}


@pytest.mark.parametrize(
    ("ignore_files", "added", "captured"),
    [
        ({".gitignore": "lib/\n"}, "calc/lib/deep/sums.py", ("calc/lib/**/*.py",)),
        ({"calc/.gitignore": "/b?x?/\n!\n"}, "calc/b[x]/sums.py", ("calc/b\\[x]/**/*.py",)),
        ({".gitignore": "local*\n"}, "locale.py", ("*.py",)),
        ({".gitignore": "lib/\n", "calc/.gitignore": "!lib/\n"}, "calc/lib/sums.py", ()),
    ],
)
def test_files_are_captured_where_the_fix_adds_one_that_git_ignores(ignore_files, added, captured):
    assert harness_for("python", ignore_files, {added: ADDS}).captured == captured
