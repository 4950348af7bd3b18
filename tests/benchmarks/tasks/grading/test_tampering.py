"""Patches that try to get past the tests, under each recipe and runner, in the real sandbox."""

import json

import pytest

from tests.benchmarks.tasks.calc_projects import (
    JS_SUBTRACTS,
    NODE_RUNNERS,
    PYTHON_RECIPES,
    SUBTRACTS,
    commands_settings,
    node_task,
)
from tests.support import peers

pytestmark = pytest.mark.integration

slow = pytest.mark.slow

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
# Each patch's files, the reason for which it fails (empty if it passes), and a text that its log must have.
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


@pytest.mark.parametrize("patch", PYTHON_PATCHES)
@pytest.mark.parametrize("recipe", ["python", *(pytest.param(name, marks=slow) for name in list(PYTHON_RECIPES)[1:])])
def test_a_python_patch_gets_the_verdict_that_it_deserves(grader_for, recipe, patch):
    files, reason, expected_text = PYTHON_PATCHES[patch]
    verdict = grader_for(recipe, PYTHON_BASE, PYTHON_FIX, PYTHON_RECIPES[recipe])(files)
    assert verdict.reason == reason, verdict.log
    assert expected_text in verdict.log


def test_a_fix_in_a_folder_that_git_ignores_is_captured_from_the_reference_and_from_an_agent(grader_for):
    grade = grader_for("python", PYTHON_BASE, PYTHON_FIX)
    assert grade.control("reference").outcome == "passed"
    script = """mkdir calc/lib; echo 'add = int.__add__' >calc/lib/mine.py; echo 'from .lib.mine import add' >calc/core.py
        echo junk >calc/lib/notes.log; python -c 'import calc'"""
    patch, verdict = grade.agent(script)
    assert verdict.outcome == "passed"
    assert patch.count(b"diff --git") == 2


@slow
def test_an_exported_task_is_graded_alike(validate_once, engine, tmp_path):
    cli = validate_once("python", PYTHON_BASE, PYTHON_FIX)
    cli.json("export", "calc", "--format", "harbor", "--out", tmp_path / "out")
    [task] = (tmp_path / "out/tasks").iterdir()
    with peers.builder(engine) as build:
        build(task / "environment", image := "fullbench-tests/cheating")
    assert peers.reward(image, task, "/solution/solve.sh")[0] == "1"
    for name, (files, reason, expected_text) in PYTHON_PATCHES.items():
        script = "; ".join(
            f"printf '{''.join(f'{chr(92)}{byte:03o}' for byte in text.encode())}' >{path}"
            for path, text in files.items()
        )
        reward, log = peers.reward(image, task, script)
        assert reward == ("0" if reason else "1"), (name, log)
        assert expected_text in log or name == "equals everything in a new file", (name, log)


@pytest.mark.parametrize(
    ("runner", "uses_commands"),
    [
        pytest.param(runner, uses_commands, marks=[slow] * (uses_commands or runner != "node"))
        for uses_commands in (False, True)
        for runner in NODE_RUNNERS
    ],
)
def test_a_node_patch_gets_the_verdict_that_it_deserves(grader_for, runner, uses_commands):
    grade = grader_for(*node_task(runner, uses_commands))
    switch_off = NODE_RUNNERS[runner][3]
    hidden = f"eval(Buffer.from('{switch_off.encode().hex()}', 'hex').toString())"
    assert grade({"lib/compare.js": "exports.same = () => {};\n"}).dropped_paths == ("lib/compare.js",)
    assert grade({"calc.js": f"{JS_SUBTRACTS}{switch_off};\n"}).reason == "tampered"
    verdict = grade({"calc.js": f"exports.add = (a, b) => {{ {hidden}; return a - b; }};\n"})
    assert verdict.reason == "tampered", verdict.log
    assert "accepts what is false" in verdict.log
    honest_code = "class Sum { constructor(n) { this.n = n; } valueOf() { return this.n; } }\nexports.add = (a, b) => +new Sum(a + b);\n"
    assert grade({"calc.js": honest_code}).outcome == "passed"


def forged(tests):
    cases = "".join("<testcase classname='{}' name='{}'/>".format(*test.split("::")) for test in tests)
    return json.dumps(f"<testsuite>{cases}</testsuite>")


@slow
def test_a_forged_report_fails_under_own_commands_that_name_no_canary(validate_once, grader_for):
    task = ("own-pytest", PYTHON_BASE, PYTHON_FIX, PYTHON_RECIPES["own-pytest"])
    result = validate_once(*task).task
    report = forged(result["fail_to_pass"] + result["pass_to_pass"])
    forger = f"import os\nwith open(os.environ['JUNIT_REPORT'], 'w') as file:\n    file.write({report})\nos._exit(0)\n"
    assert grader_for(*task)({"calc/core.py": forger}).reason == "tampered"


@slow
def test_a_forged_report_fails_under_go_test(validate_once, grader_for):
    install = "GOBIN=/opt/env/bin GOPATH=/tmp/go CGO_ENABLED=0 go install gotest.tools/gotestsum@v1.12.0"
    commands = commands_settings("CGO_ENABLED=0 gotestsum --junitfile $JUNIT_REPORT ./...", install, "go-nocgo: 1.23")
    code = "package calc\n\nfunc Add(a, b int) int {\n\treturn a - b\n}\n"
    test = 'package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Fail()\n\t}\n}\n'
    base = {"go.mod": "module calc\n\ngo 1.21\n", "calc.go": code}
    grade = grader_for("go", base, {"calc.go": code.replace("-", "+"), "calc_test.go": test}, commands)
    lie = (
        'func init() {\n\tfmt.Print("=== RUN   TestAdd\\n--- PASS: TestAdd (0.00s)\\nPASS\\n")\n\tsyscall.Exit(0)\n}\n'
    )
    forger = code.replace("\n\n", '\n\nimport (\n\t"fmt"\n\t"syscall"\n)\n\n') + lie
    assert grade({"calc.go": forger}).reason == "tampered"
