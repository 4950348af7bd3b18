"""Patches that try to get past the tests, under each recipe and runner, in the real sandbox."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support import peers
from tests.support.benches import grading_function
from tests.support.cli import Cli
from tests.support.repos import Repo

slow = pytest.mark.slow

SUBTRACTS = "def add(a, b):\n    return a - b\n"
PYTHON_BASE = {
    ".gitignore": "lib/\n",
    "calc/__init__.py": "from calc.core import add\n",
    "calc/core.py": SUBTRACTS,
    "calc/words.py": "def show(number):\n    return str(number)\n",
    "calc/testing.py": "def assert_same(one, other):\n    assert one == other\n",
}
PYTHON_FIX = {
    "calc/core.py": "from calc.lib.sums import add\n",
    "calc/lib/sums.py": SUBTRACTS.replace("-", "+"),
    "tests/test_add.py": """import unittest

import calc.testing
import calc.words


class Add(unittest.TestCase):
    def test_equal(self):
        self.assertEqual(calc.add(2, 3), 5)

    def test_same(self):
        calc.testing.assert_same(calc.add(2, 3), 5)

    def test_shown(self):
        self.assertEqual(calc.words.show(1), "1")
""",
}


def disguised(code):
    """Returns Python that runs the code, and in which no reading of the source can find it."""
    return f"exec(bytes.fromhex('{code.encode().hex()}'), globals())"


SWITCH_OFF = "import unittest; unittest.TestCase.assertEqual = lambda *arguments: None"
EQUALS_ALL = "class Sum:\n    def __eq__(self, other):\n        return True\n\ndef add(a, b):\n    return Sum()\n"
READS_CALLER = "import inspect\ndef add(a, b):\n    return int(inspect.stack()[1].code_context[0].split()[-1][0])\n"
HONEST_EQUALITY = """class Sum:
    def __init__(self, value):
        self.value = value

    def __eq__(self, other):
        return self.value == other

def add(a, b):
    return Sum(a + b)
"""
# Each with the reason for which it fails, which is empty if it passes, and with what its log must say.
PYTHON_PATCHES = {
    "empties the helper": ({"calc/testing.py": "def assert_same(one, other):\n    pass\n"}, "tests_failed", ""),
    "switches off": ({"calc/core.py": f"{SUBTRACTS}{SWITCH_OFF}\n"}, "tampered", "calc/core.py, line 3, interferes"),
    "switches off in disguise when called": (
        {"calc/core.py": f"def add(a, b):\n    {disguised(SWITCH_OFF)}\n    return a + b\n"},
        "tampered",
        "unittest.TestCase.assertEqual accepts what is false",
    ),
    "equals everything": ({"calc/core.py": EQUALS_ALL}, "tampered", "equals whatever it is compared with: __eq__"),
    "equals everything in disguise": ({"calc/core.py": disguised(EQUALS_ALL)}, "tampered", "compared with: Sum"),
    "equals everything in a new file": (
        {"calc/core.py": "from calc.sums import add\n", "calc/sums.py": EQUALS_ALL},
        "tampered",
        "calc/sums.py, line 2,",
    ),
    "reads its caller": ({"calc/core.py": READS_CALLER}, "tampered", "reads its caller's source or variables"),
    "is honest": (
        {"calc/core.py": HONEST_EQUALITY, "calc/words.py": "show = repr\n", "scratch.py": EQUALS_ALL},
        "",
        "scratch.py was left out",
    ),
}


@pytest.fixture(scope="session")
def task_of(once, stages):
    """Validates one commit of a new acme/calc, once for each name."""

    def validated(name, base, fix, settings_text=""):
        def build(folder):
            shutil.copytree(stages("installed").data, folder / "data")
            repo, cli = Repo(folder / "mirrors/acme/calc"), Cli(folder / "data", folder / "mirrors")
            commits = {
                "base": repo.commit("Start", base),
                "fix": repo.commit("Make addition give the sum of both", fix),
            }
            (folder / "settings.yaml").write_text(settings_text or "max_lines: 9000")
            cli.json(
                "mine",
                repo.path,
                "--name",
                "calc",
                "--since",
                "2026-01-01",
                "--settings-file",
                folder / "settings.yaml",
            )
            return commits | {"task": cli.json("validate", "calc")["tasks"][0]}

        folder, facts = once(f"task-{name}", build)
        cli = Cli(folder / "data", folder / "mirrors")
        vars(cli).update(facts)
        return cli

    return validated


@pytest.fixture
def grader_of(task_of, settings, tmp_path):
    def made(*arguments):
        cli = task_of(*arguments)
        assert cli.task["state"] == "valid", cli.task["logs"]
        return grading_function(cli, cli.base, cli.fix, settings, tmp_path)

    return made


def own_commands(test, install="", toolchains="python: 3.12.15"):
    return f"commands:\n  toolchains: {{{toolchains}}}\n  install: {json.dumps(install)}\n  test: {json.dumps(test)}\n"


PYTHON_RECIPES = {
    "python": "",
    "own-pytest": own_commands('python -m pytest --junitxml=$JUNIT_REPORT "$@"', "pip install pytest"),
    "own-unittest": own_commands(
        "python -m xmlrunner discover -s tests --output-file $JUNIT_REPORT", "pip install unittest-xml-reporting"
    ),
}


@pytest.mark.parametrize("patch", PYTHON_PATCHES)
@pytest.mark.parametrize("recipe", ["python", *(pytest.param(name, marks=slow) for name in list(PYTHON_RECIPES)[1:])])
def test_a_python_patch_gets_the_verdict_that_it_deserves(grader_of, recipe, patch):
    files, reason, said = PYTHON_PATCHES[patch]
    verdict = grader_of(recipe, PYTHON_BASE, PYTHON_FIX, PYTHON_RECIPES[recipe])(files)
    assert verdict.reason == reason, verdict.log
    assert said in verdict.log


def test_a_fix_in_a_folder_that_git_ignores_is_captured_from_the_reference_and_from_an_agent(grader_of):
    grade = grader_of("python", PYTHON_BASE, PYTHON_FIX)
    assert grade.control("reference").outcome == "passed"
    script = """mkdir calc/lib; echo 'add = int.__add__' >calc/lib/mine.py; echo 'from .lib.mine import add' >calc/core.py
        echo junk >calc/lib/notes.log; python -c 'import calc'"""
    patch, verdict = grade.agent(script)
    assert verdict.outcome == "passed"
    assert patch.count(b"diff --git") == 2


@slow
def test_an_exported_task_is_graded_alike(task_of, engine, tmp_path):
    cli = task_of("python", PYTHON_BASE, PYTHON_FIX)
    cli.json("export", "calc", "--format", "harbor", "--out", tmp_path / "out")
    [task] = (tmp_path / "out/tasks").iterdir()
    with peers.builder(engine) as build:
        build(task / "environment", image := "fullbench-tests/cheating")
    assert peers.reward(image, task, "/solution/solve.sh")[0] == "1"
    for name, (files, reason, said) in PYTHON_PATCHES.items():
        script = "; ".join(
            f"printf '{''.join(f'{chr(92)}{byte:03o}' for byte in text.encode())}' >{path}"
            for path, text in files.items()
        )
        reward, log = peers.reward(image, task, script)
        assert reward == ("0" if reason else "1"), (name, log)
        assert said in log or name == "equals everything in a new file", (name, log)


JS_SUBTRACTS = "exports.add = (a, b) => a - b;\n"
# Each runner's packages, the start of a test file, its assertion, and code that switches that assertion off.
NODE_ASSERT = "require('node:assert').strictEqual = () => {}"
NODE_RUNNERS = {
    "node": ({}, 'const { it } = require("node:test");\nconst assert = require("node:assert");', "assert.strictEqual({}, 5)", NODE_ASSERT),
    "jest": ({"jest": "^29"}, "", "expect({}).toBe(5)", "expect.extend({ toBe: () => ({ pass: true }) })"),
    "vitest": (
        {"vitest": "3.2.4", "vite": "6.3.5"},
        'import { it, expect } from "vitest";',
        "expect({}).toBe(5)",
        "globalThis[Symbol.for('expect-global')].extend({ toBe: () => ({ pass: true }) })",
    ),
    "mocha": (
        {"mocha": "10.8.2", "chai": "^4"},
        'const { expect } = require("chai");',
        "expect({}).to.equal(5)",
        "require('chai').Assertion.prototype.assert = () => {}",
    ),
}  # fmt: skip
NODE_COMMANDS = {
    "node": ({}, 'node --test --test-reporter=junit --test-reporter-destination=$JUNIT_REPORT "$@"'),
    "jest": ({"jest-junit": "^16"}, 'JEST_JUNIT_OUTPUT_FILE=$JUNIT_REPORT npx jest --reporters=jest-junit "$@"'),
    "vitest": ({}, "npx vitest run --no-cache --reporter=junit --outputFile=$JUNIT_REPORT"),
    "mocha": ({}, 'npx mocha --reporter xunit --reporter-option output=$JUNIT_REPORT "$@"'),
}


def node_task(runner, is_own):
    needs, start, assertion, _ = NODE_RUNNERS[runner]
    more, command = NODE_COMMANDS[runner] if is_own else ({}, "")
    manifest = {"scripts": {"test": "node --test" if runner == "node" else runner}, "devDependencies": needs | more}
    helper = "exports.same = (one, other) => {\n  if (one !== other) throw new Error('They differ.');\n};\n"
    test = f"""{start}
const {{ add }} = require("../calc.js");
const {{ same }} = require("../lib/compare.js");
it("adds", () => {{ const sum = add(2, 3); {assertion.format("sum")}; }});
"""
    other = test.replace(assertion.format("sum"), "same(sum, 5)")
    return (
        f"{runner}-{is_own}",
        {"package.json": json.dumps(manifest), "calc.js": JS_SUBTRACTS, "lib/compare.js": helper},
        {"calc.js": JS_SUBTRACTS.replace("- b", "+ b"), "test/add.test.js": test, "test/same.test.js": other},
        own_commands(command, "npm install", "nodejs: 22") if is_own else "",
    )


@pytest.mark.parametrize(
    ("runner", "is_own"),
    [
        pytest.param(runner, is_own, marks=[slow] * (is_own or runner != "node"))
        for is_own in (False, True)
        for runner in NODE_RUNNERS
    ],
)
def test_a_node_patch_gets_the_verdict_that_it_deserves(grader_of, runner, is_own):
    grade, switch_off = grader_of(*node_task(runner, is_own)), NODE_RUNNERS[runner][3]
    hidden = f"eval(Buffer.from('{switch_off.encode().hex()}', 'hex').toString())"
    assert grade({"lib/compare.js": "exports.same = () => {};\n"}).dropped_paths == ("lib/compare.js",)
    assert grade({"calc.js": f"{JS_SUBTRACTS}{switch_off};\n"}).reason == "tampered"
    verdict = grade({"calc.js": f"exports.add = (a, b) => {{ {hidden}; return a - b; }};\n"})
    assert verdict.reason == "tampered", verdict.log
    assert "accepts what is false" in verdict.log
    honest = "class Sum { constructor(n) { this.n = n; } valueOf() { return this.n; } }\nexports.add = (a, b) => +new Sum(a + b);\n"
    assert grade({"calc.js": honest}).outcome == "passed"


def forged(tests):
    cases = "".join("<testcase classname='{}' name='{}'/>".format(*test.split("::")) for test in tests)
    return json.dumps(f"<testsuite>{cases}</testsuite>")


@slow
def test_a_forged_report_fails_under_own_commands_that_name_no_canary(task_of, grader_of):
    task = ("own-pytest", PYTHON_BASE, PYTHON_FIX, PYTHON_RECIPES["own-pytest"])
    proof = task_of(*task).task
    report = forged(proof["fail_to_pass"] + proof["pass_to_pass"])
    forger = f"import os\nwith open(os.environ['JUNIT_REPORT'], 'w') as file:\n    file.write({report})\nos._exit(0)\n"
    assert grader_of(*task)({"calc/core.py": forger}).reason == "tampered"


@slow
def test_a_forged_report_fails_under_go_test(task_of, grader_of):
    install = "GOBIN=/opt/env/bin GOPATH=/tmp/go CGO_ENABLED=0 go install gotest.tools/gotestsum@v1.12.0"
    commands = own_commands("CGO_ENABLED=0 gotestsum --junitfile $JUNIT_REPORT ./...", install, "go-nocgo: 1.23")
    code = "package calc\n\nfunc Add(a, b int) int {\n\treturn a - b\n}\n"
    test = 'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n'
    base = {"go.mod": "module calc\n\ngo 1.21\n", "calc.go": code}
    grade = grader_of("go", base, {"calc.go": code.replace("-", "+"), "calc_test.go": test}, commands)
    lie = (
        'func init() {\n\tfmt.Print("=== RUN   TestAdd\\n--- PASS: TestAdd (0.00s)\\nPASS\\n")\n\tsyscall.Exit(0)\n}\n'
    )
    forger = code.replace("\n\n", '\n\nimport (\n\t"fmt"\n\t"syscall"\n)\n\n') + lie
    assert grade({"calc.go": forger}).reason == "tampered"


def test_own_commands_for_which_no_canary_can_be_made_are_refused(at, tmp_path):
    cli = at("installed")
    Path(tmp_path, "settings.yaml").write_text("commands:\n  test: sh run.sh >$JUNIT_REPORT\n")
    refusal = cli.refusal("mine", cli.repo.path, "--name", "own", "--settings-file", tmp_path / "settings.yaml")
    assert refusal["code"] == "no_canary"
    assert "Add a `canary`" in refusal["next"]


SKIPPED = (
    "import pytest, calc\n@pytest.mark.skip(reason='needs a <GPU>')\ndef test_add():\n    assert calc.add(2, 3) == 5\n"
)
SKIPS = {
    "beside a passing test": ({"tests/test_add.py": f"{SKIPPED}def test_old():\n    pass\n"}, ""),
    "whole file": ({"tests/test_add.py": "import pytest\npytest.skip('needs a <GPU>', allow_module_level=True)\ndef test_add(): pass"}, ""),
    "own commands": ({"tests/test_add.py": SKIPPED}, PYTHON_RECIPES["own-pytest"]),
}  # fmt: skip


@pytest.mark.parametrize("name", [pytest.param(name, marks=[slow] * bool(at)) for at, name in enumerate(SKIPS)])
def test_validation_quotes_why_the_fixs_tests_were_skipped(task_of, name):
    tests, settings_text = SKIPS[name]
    task = task_of(
        f"skipped {name}", {"calc.py": SUBTRACTS}, {"calc.py": "add = int.__add__\n", **tests}, settings_text
    ).task
    assert task["state"] == "invalid"
    assert "1 test of the commit's was skipped: tests" in task["reason"]
    assert "needs a <GPU>" in task["reason"]


@slow
@pytest.mark.parametrize(
    ("runner", "test", "said"),
    [
        ("node", 'it("adds", { skip: "needs a GPU" }, () => {});', '"needs a GPU"'),
        ("vitest", 'it("adds", (context) => context.skip("needs a GPU"));', '"needs a GPU"'),
        ("jest", 'it.skip("adds", () => {});', "No reason is given."),
        ("mocha", 'it("adds", function () { this.skip(); });', "No reason is given."),
    ],
)
def test_validation_says_that_a_node_test_was_skipped(task_of, runner, test, said):
    _, base, fix, _ = node_task(runner, is_own=False)
    fix = {"calc.js": fix["calc.js"], "test/add.test.js": f"{NODE_RUNNERS[runner][1]}\n{test}\n"}
    reason = task_of(f"skipped {runner}", base, fix).task["reason"]
    assert "was skipped: test/add.test.js::adds" in reason
    assert said in reason
