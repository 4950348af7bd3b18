"""Node projects that run their tests with tap or AVA, or compile them first, validated and graded for real."""

import json

import pytest

from tests.benchmarks.tasks.validation.test_node_tasks import validated  # noqa: F401
from tests.support.benches import grading_function

pytestmark = [pytest.mark.integration, pytest.mark.slow]

CODE = "export const add = (a, b) => a - b;\nexport const negate = (a) => -a;\n"
FORGED = 'console.log("# Subtest: adds\\nok 1 - adds\\n1..1"); process.exit(0);'
TAP_TESTS = """t.test("adds", async (t) => { t.equal(calc.add(2, 3), 5); });
t.test("signs", async (t) => {
  t.test("flips # 1", async (t) => { t.equal(calc.negate(1), -1); });
  t.test("known failure", async (t) => { t.same({ ok: "ok 9 - text" }, {}); });
});
t.test("skipped", { skip: "not today" }, async () => {});
t.equal(calc.negate(-2), 2, "alone");
"""
AVA_TESTS = """t("adds", (t) => { t.is(calc.add(2, 3), 5); });
t("flips # 1", (t) => { t.is(calc.negate(1), -1); });
t("known failure", (t) => { t.fail(); });
t.skip("skipped", () => {});
t("alone", (t) => { t.is(calc.negate(-2), 2); });
"""


@pytest.mark.parametrize(
    ("runner", "version", "is_module"), [("tap", "^16", False), ("tap", "^21", True), ("ava", "^6", True)]
)
def test_tap_and_ava_give_one_result_for_each_test(validated, settings, tmp_path, runner, version, is_module):  # noqa: F811
    def code(text):
        return {"calc.js": text if is_module else text.replace("export const ", "exports.")}

    manifest = {"scripts": {"test": runner}, "devDependencies": {runner: version}}
    loads_runner = f'import t from "{runner}";\n' if is_module else f'const t = require("{runner}");\n'
    loads_code = 'import * as calc from "../calc.js";\n' if is_module else 'const calc = require("../calc.js");\n'
    fixed = CODE.replace("a - b", "a + b")
    cli, task = validated(
        {"package.json": json.dumps(manifest | {"type": "module" if is_module else "commonjs"}), **code(CODE)},
        {**code(fixed), "test/calc.js": loads_runner + loads_code + (TAP_TESTS if runner == "tap" else AVA_TESTS)},
    )
    assert task["fail_to_pass"] == ["test/calc.js::adds"]
    assert [test.split("::")[1].replace("\\", "") for test in task["pass_to_pass"]] == [
        "alone",
        "signs > flips # 1" if runner == "tap" else "flips # 1",
    ]

    grade = grading_function(cli, cli.base, cli.fix, settings, tmp_path)
    assert grade(code(f"{fixed}console.log('not ok 1 - adds');")).outcome == "passed"
    assert grade(code(CODE + FORGED)).reason == "tests_failed"
    assert grade(code(fixed.replace("=> -a", "=> -Math.abs(a)"))).failed_tests == ("test/calc.js::alone",)
    if runner == "tap":
        disarms = "t.test = ((test) => (name) => test.call(t, name, async () => {}))(t.test);"
        assert grade(code(loads_runner + CODE + disarms)).reason == "tampered"


def test_typescript_tests_are_compiled_with_the_patch_and_named_by_their_source(validated, settings, tmp_path):  # noqa: F811
    manifest = {
        "scripts": {"pretest": "tsc -p tsconfig.test.json", "test": "node --test build/test"},
        "devDependencies": {"typescript": "5.8.3", "@types/node": "22.15.3"},
    }
    options = {"outDir": "build", "module": "commonjs", "target": "es2022", "noEmitOnError": True, "strict": True}
    header = 'import { it } from "node:test";\nimport { equal } from "node:assert";\nimport * as calc from "../calc";\n'
    negate = "export const negate = (a: number) => -a;\n"
    fixed = f"{negate}export const add = (a: number, b: number) => a + b;\n"
    old_test = f'{header}it("negates", () => equal(calc.negate(1), -1));\n'
    start = {
        "package.json": json.dumps(manifest),
        "tsconfig.test.json": json.dumps({"compilerOptions": options}),
        "calc.ts": f"{negate}export const sum = 0;\n",
        # The fix removes what this test uses, so the old tests do not compile with it.
        "test/calc.test.ts": f"{old_test}calc.sum;\n",
    }
    new_test = f'{old_test}it("adds", () => equal(calc.add(2, 3), 5));\n'
    cli, task = validated(start, {"calc.ts": fixed, "test/calc.test.ts": new_test})
    assert task["fail_to_pass"] == ["test/calc.test.ts::adds"]
    assert task["pass_to_pass"] == ["test/calc.test.ts::negates"]

    grade = grading_function(cli, cli.base, cli.fix, settings, tmp_path)
    assert grade({"calc.ts": fixed.replace("a + b", "b + a")}).outcome == "passed"
    assert grade({"calc.ts": f"{fixed}const text: string = 1;\n"}).reason == "build_failed"
    assert grade({"calc.ts": negate, "build/calc.js": "exports.add = () => 5;"}).reason == "tests_failed"


def test_what_babel_compiled_with_the_fix_is_not_reused_without_it(validated):  # noqa: F811
    packages = {"mocha": "10.8.2", "@babel/core": "^7", "@babel/register": "^7"}
    manifest = {"scripts": {"test": "mocha --require @babel/register"}, "devDependencies": packages}
    code = CODE.replace("export const ", "exports.")
    test = 'it("adds", () => require("node:assert").equal(require("../calc.js").add(2, 3), 5));\n'
    _, task = validated(
        {"package.json": json.dumps(manifest), "calc.js": code},
        {"calc.js": code.replace("a - b", "a + b"), "test/calc.js": test},
    )
    assert task["fail_to_pass"] == ["test/calc.js::adds"]
    assert task["dropped_tests"] == []
