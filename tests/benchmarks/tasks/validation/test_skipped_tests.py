"""What validation says when a commit's own tests are skipped."""

from types import SimpleNamespace

import pytest

from benchmarks.tasks.validation.skipped_tests import describe_skipped
from tests.benchmarks.tasks.calc_projects import (
    NODE_RUNNERS,
    PYTHON_RECIPES,
    SUBTRACTS,
    node_task,
)
from tests.support import java

pytestmark = pytest.mark.integration
slow = pytest.mark.slow


SKIPPED = (
    "import pytest, calc\n@pytest.mark.skip(reason='needs a <GPU>')\ndef test_add():\n    assert calc.add(2, 3) == 5\n"
)
SKIPS = {
    "beside a passing test": ({"tests/test_add.py": f"{SKIPPED}def test_old():\n    pass\n"}, ""),
    "whole file": ({"tests/test_add.py": "import pytest\npytest.skip('needs a <GPU>', allow_module_level=True)\ndef test_add(): pass"}, ""),
    "own commands": ({"tests/test_add.py": SKIPPED}, PYTHON_RECIPES["own-pytest"]),
}  # fmt: skip


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[slow] * bool(position)) for position, name in enumerate(SKIPS)]
)
def test_validation_quotes_why_the_fixs_tests_were_skipped(validate_once, name):
    tests, settings_text = SKIPS[name]
    task = validate_once(
        f"skipped {name}", {"calc.py": SUBTRACTS}, {"calc.py": "add = int.__add__\n", **tests}, settings_text
    ).task
    assert task["state"] == "invalid"
    assert "1 test of the commit's was skipped: tests" in task["reason"]
    assert "needs a <GPU>" in task["reason"]


@slow
@pytest.mark.parametrize(
    ("runner", "test", "expected_text"),
    [
        ("node", 'it("adds", { skip: "needs a GPU" }, () => {});', '"needs a GPU"'),
        ("vitest", 'it("adds", (context) => context.skip("needs a GPU"));', '"needs a GPU"'),
        ("jest", 'it.skip("adds", () => {});', "No reason is given."),
        ("mocha", 'it("adds", function () { this.skip(); });', "No reason is given."),
    ],
)
def test_validation_says_that_a_node_test_was_skipped(validate_once, runner, test, expected_text):
    _, base, fix, _ = node_task(runner, uses_commands=False)
    fix = {"calc.js": fix["calc.js"], "test/add.test.js": f"{NODE_RUNNERS[runner][1]}\n{test}\n"}
    reason = validate_once(f"skipped {runner}", base, fix).task["reason"]
    assert "was skipped: test/add.test.js::adds" in reason
    assert expected_text in reason


@pytest.mark.parametrize(("edited", "is_named"), [("first", False), ("second", True)])
def test_an_old_skipped_test_is_named_only_if_the_commit_edits_it(edited, is_named):
    tests = java.suite("AddTest", "@Test void runs() {\nfirst();\n}\n@Test @Disabled void waits() {\nsecond();\n}")
    project = java.commit({java.ADD_TEST: tests}, {java.ADD_TEST: tests.replace(edited, "other")})
    run = SimpleNamespace(statuses={f"{java.ADD_TEST}::AddTest.waits": "skipped"}, skip_reasons={})
    assert ("AddTest.waits" in describe_skipped(run, project)) == is_named
