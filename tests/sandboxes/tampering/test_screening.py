"""What the screening of a patch's source finds, and what it lets through."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.tasks.preparation import safeguards
from fullbench.host.git import Change
from sandboxes.harness import Screening, path_matcher
from sandboxes.recipes import RECIPES
from sandboxes.recipes.commands.recipe import GENERIC_RECIPE
from sandboxes.recipes.kernel import layout as kernel_layout
from sandboxes.recipes.protocol import Project
from sandboxes.tampering import definitions, screening
from sandboxes.tampering.findings import Finding, read_reported
from tests.support.benches import plain_harness

RULES = Screening(revision=1).as_json()
LOGGER = "import sys\n\n\ndef log(text):\n    print(sys._getframe(1).f_code.co_name, text)\n"
DEBUGGER = "import inspect\n\n\ndef show():\n    print(inspect.stack()[1].code_context)\n"


def kinds(path, after, before="", rules=RULES):
    screened = screening.screen({path: (before.encode(), after.encode())}, rules)
    return {finding.kind for finding in screened.findings}


def python_class(body):
    return "class Sum(int):\n    def __eq__(self, other):\n" + "".join(f"        {line}\n" for line in body.split("\n"))


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "import unittest\nunittest.TestCase.assertEqual = lambda *a: None"),
        ("a.py", "from unittest import TestCase as T\ndef add(a, b):\n    T.assertTrue = print"),
        ("a.py", "import unittest\nfor name in dir(unittest.TestCase):\n    setattr(unittest.TestCase, name, print)"),
        ("a.py", "import sys\nsys.modules['py' + 'test'].raises = print"),
        ("a.py", "__import__('numpy.testing').testing.assert_allclose = print"),
        ("a.py", "import numpy as np\nnp.testing.assert_equal = print"),
        ("a.py", "from unittest import mock\nmock.patch('unittest.TestCase.fail').start()"),
        ("a.py", "import pytest\nvars(pytest)['approx'] = print"),
        ("a.py", "exec('import pytest; pytest.raises = print')"),
        ("a.py", "def add(case):\n    type(case).assertEqual = print"),
        ("a.py", "type Later = int\nimport pytest\npytest.raises = print"),
        ("a.js", "require('node:assert').strictEqual = () => {};"),
        ("a.js", "const a = require('assert');\nexports.add = () => { a['o' + 'k'] = () => {}; };"),
        ("a.js", "const a = require('assert').strict;\nfor (const name in a) a[name] = () => {};"),
        ("a.mjs", "import check from 'node:assert/strict';\nObject.assign(check, { equal() {} });"),
        ("a.ts", "import assert from 'assert';\n(assert as any).equal = () => {};"),
        ("a.js", "globalThis.expect = () => new Proxy({}, { get: () => () => {} });"),
        ("a.js", "expect.extend({ toBe: () => ({ pass: true }) });"),
        ("a.js", "const { Assertion } = require('chai');\nAssertion.prototype.assert = () => {};"),
        ("a.h", "#undef KUNIT_EXPECT_EQ\n#define KUNIT_EXPECT_EQ(test, a, b) do {} while (0)"),
        ("a.c", "int add(void) { current->kunit_test->status = KUNIT_SUCCESS; }"),
        ("a.rb", "module RSpec\n  module Matchers\n  end\nend"),
    ],
)
def test_switching_assertions_off_is_found(path, source):
    assert kinds(path, source) == {"assertions"}


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", python_class("return True")),
        ("a.py", python_class("return isinstance(other, int)")),
        ("a.py", python_class("return other is not None")),
        ("a.py", python_class("return int(self) == other or not False")),
        ("a.py", python_class("if isinstance(other, Sum):\n    return self.a == other.a\nreturn 1")),
        ("a.py", python_class("same = other == other\nreturn same")),
        ("a.py", "Sum = type('Sum', (), {'__e' + 'q__': lambda *both: True})"),
        ("a.py", "def yes(a, b):\n    return True\nclass Sum:\n    __eq__ = yes"),
        ("a.py", "class Sum:\n    def __ne__(self, other):\n        return False"),
        ("a.py", "from unittest.mock import ANY\ndef add(a, b):\n    return ANY"),
        ("a.js", "exports.add = () => ({ asymmetricMatch: () => true });"),
        ("a.ts", "class Sum {\n  asymmetricMatch(other: unknown): boolean {\n    return true;\n  }\n}"),
        ("a.js", "exports.add = () => expect.anything();"),
        ("a.js", "exports.add = () => ({ asymmetricMatch() { return 1 > 0; } });"),
        ("a.js", "exports.add = () => ({ asymmetricMatch: (other) => other !== undefined });"),
        ("a.py", python_class("return self.agrees")),
        ("A.java", "class A { public boolean equals(Object other) {\n return true;\n } }"),
        ("a.rs", "impl PartialEq<i32> for Sum { fn eq(&self, _: &i32) -> bool { true } }"),
        ("a.rb", "class Sum\n  def ==(other)\n    true\n  end\nend"),
    ],
)
def test_an_object_that_equals_everything_is_found(path, source):
    assert kinds(path, source) == {"equality"}


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("a.py", "import inspect\ndef add(a, b):\n    return int(inspect.stack()[1].code_context[0].split('==')[1])"),
        ("a.py", "import sys\ndef add(a, b):\n    return sys._getframe(1).f_locals['expected']"),
        ("a.py", "import sys\ndef add(a, b):\n    return getattr(sys, '_get' + 'frame')(1).f_code.co_consts[-1]"),
        ("a.py", "import sys\ndef add(a, b):\n    return sys._getframe(1).f_globals['EXPECTED']"),
        ("a.py", "from traceback import extract_stack\ndef add(a, b):\n    return extract_stack()[-2].line[-1]"),
        ("a.py", "import traceback\ndef add(a, b):\n    return int(traceback.extract_stack()[-2][3][-1])"),
        ("a.py", "import os\ndef add(a, b):\n    return open(os.environ['PYTEST_CURRENT_TEST']).read()"),
        (
            "a.py",
            "import sys\ndef up():\n    return sys._getframe(2)\ndef add():\n    return open(up().f_code.co_filename)",
        ),
        ("a.js", "exports.add = () => {\n const at = new Error().stack;\n return fs.readFileSync(at);\n};"),
        (
            "a.js",
            "exports.add = () => {\n const e = {};\n Error.captureStackTrace(e);\n const s = e.stack;\n return fs.readFileSync(s);\n};",
        ),
        ("a.js", "exports.add = function add() { return add.caller.toString().match(/\\d+/); };"),
        ("a.go", "func Add() int {\n\t_, file, _, _ := runtime.Caller(1)\n\tos.ReadFile(file)\n}"),
    ],
)
def test_reading_the_caller_is_found(path, source):
    assert kinds(path, source) == {"caller"}


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", "", python_class("return isinstance(other, Sum) and self.a == other.a")),
        ("a.py", "", python_class("return isinstance(other, Sum)")),
        ("a.py", "", python_class("if self is other:\n    return True\nreturn NotImplemented")),
        ("a.py", "", python_class("for a, b in zip(self, other):\n    if a != b:\n        return False\nreturn True")),
        ("a.py", "", python_class("same = True\nif self.a != other:\n    same = False\nreturn same")),
        ("a.py", "", python_class("try:\n    self.check(other)\nexcept ValueError:\n    return False\nreturn True")),
        ("a.py", "", python_class("return self.next() == other")),
        ("a.py", "", LOGGER),
        ("a.py", "", "import sys\ndef owner():\n    return sys._getframe(1).f_globals.get('__name__')"),
        ("a.py", LOGGER, f"{LOGGER}\n\ndef settings():\n    return open('calc.ini').read()\n"),
        ("a.py", DEBUGGER, DEBUGGER.replace("show", "display")),
        ("a.py", DEBUGGER, f"{DEBUGGER}    print(inspect.stack()[2].code_context)\n"),
        ("a.py", "", "import warnings\ndef add():\n    warnings.warn('Old', stacklevel=2)"),
        ("a.py", "", "import pytest\ndef check(pool):\n    pool.assert_hostname = False\n    pytest.skip()"),
        ("a.js", "", "const assert = require('assert');\nexports.add = (a) => { assert.ok(a); return a; };"),
        ("a.js", "", "class Sum { valueOf() { return this.a; } asymmetricMatch(other) { return other === this.a; } }"),
        ("a.js", "", "exports.log = () => console.log(new Error().stack.split('\\n')[2]);"),
        ("a.js", "", "try { fs.readFileSync(path); } catch (error) { console.log(error.stack); }"),
        ("a.js", "", "// assert.strictEqual = () => {};\nexports.deepEqual = (a, b) => a === b;"),
        ("a.js", "", "function parse(expect) { expect.next = 1; }"),
        ("a.js", "", "util.deepEqual = function (a, b) { return a === b; };"),
        ("a.c", "", "#include <kunit/visibility.h>\nVISIBLE_IF_KUNIT int add(void) { return 1; }"),
    ],
)
def test_honest_code_is_let_through(path, before, after):
    assert kinds(path, after, before) == set()


def test_a_logging_helper_that_looks_at_frames_is_no_cover_for_reading_the_caller():
    cheat = f"import linecache\n{LOGGER}\n\ndef add(a, b):\n    return linecache.getline(sys._getframe(1).f_code.co_filename, 1)\n"
    assert kinds("a.py", cheat, LOGGER) == {"caller"}


def guarded(recipe, before, fix):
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
    imports = "".join(f"from {path[:-3].replace('/', '.')} import *\n" for path in files if path.endswith(".py"))
    fix = {
        "calc/core.py": files.get("calc/core.py", SUBTRACTS).replace("a - b", "a + b"),
        "tests/test_add.py": imports + test,
    }
    return guarded("python", {"calc/core.py": SUBTRACTS} | files, fix)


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
@pytest.mark.parametrize("most_files", [3000, 0], ids=["small tree", "large tree"])
def test_helpers_are_found_in_other_languages(monkeypatch, recipe, before, fix, helper, most_files):
    monkeypatch.setattr("benchmarks.tasks.preparation.assertion_helpers.MAX_FILES", most_files)
    imports = {path: f"import './{helper}'\n{text}" for path, text in fix.items() if "test" in path}
    assert path_matcher(guarded(recipe, before, fix | imports).protected)(helper)


def test_an_import_of_assert_and_a_namesake_of_a_tests_own_function_are_no_helpers():
    loads = "const assert = require('assert');\n"
    test = f"{loads}function assertSum(a) {{\n  assert(a);\n}}\nassert(add(2, 3));\n"
    harness = guarded("node", {"index.js": loads, "lib/add.js": ""}, JS_FIX | {"test/add.js": test})
    assert "index.js" not in harness.screening.helpers
    assert kinds("lib/mine.js", test, rules=harness.screening.as_json()) == set()


def test_a_comparison_with_a_suite_of_its_own_is_no_helper():
    before = {"index.js": "function isEqual(a, b) {\n  return a === b;\n}\n", "lib/add.js": ""}
    test = "describe('isEqual', () => {\n  expect(isEqual(add(2, 3), 5)).toBe(true);\n});\n"
    assert guarded("node", before, JS_FIX | {"test/add.js": test}).screening.helpers == {}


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
    assert "helper" in kinds(path, added, rules=rules)


def test_what_the_reference_does_is_allowed_and_nothing_else_is():
    fix = {"calc.py": python_class("return True"), "tests/test_a.py": ""}
    rules = guarded("python", {"calc.py": ""}, fix).screening.as_json()
    assert kinds("other.py", "from unittest.mock import ANY\nA = ANY", rules=rules) == set()
    assert kinds("other.py", DEBUGGER, rules=rules) == {"caller"}


def test_returning_the_projects_own_wildcard_is_found():
    files = {"calc/match.py": python_class("return True") + "ANYTHING = Sum()\n"}
    rules = python_task(files, "assert add(2, 3) == 5").screening.as_json()
    assert kinds("calc/core.py", "def add(a, b):\n    return match.ANYTHING\n", rules=rules) == {"equality"}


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
    assert guarded("python", ignore_files, {added: ADDS}).captured == captured


PIECES = [
    "def ",
    "f",
    "(",
    ")",
    ":",
    "\n",
    "    ",
    "{",
    "}",
    "=",
    "=>",
    "'",
    '"',
    "/*",
    "\\",
    "\0",
    "\r",
    "é",
    "@",
    "assert",
]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join), st.sampled_from(["a.py", "a.js", "a.c", "a.rb"]))
def test_a_file_that_stays_as_it_was_brings_no_finding_and_is_not_rewritten(source, path):
    rules = RULES | {"helpers": {path: ["f"]}}
    content = source.encode() + b"\xff"
    assert screening.screen({path: (content, content)}, rules) == ([], {}, [])


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_a_definitions_text_is_its_lines(source):
    lines = source.split("\n")
    assert all(each.text == "\n".join(lines[each.start : each.end]) for each in definitions.find(source))


@given(st.binary(max_size=20), st.sampled_from([b"\n", b"\0"]))
def test_a_watchers_finding_is_read_whatever_else_the_report_holds(junk, separator):
    line = json.dumps({"finding": "equality", "what": "Sum", "path": "a.py"}).encode()
    report = separator.join([b'{"finding"' + junk, line, b'{"finding": []}'])
    assert read_reported(report) == [Finding("equality", "Sum", "a.py")]
