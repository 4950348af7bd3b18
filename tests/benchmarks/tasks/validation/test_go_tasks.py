"""The calc project in Go, validated and graded for real."""

import json

import pytest

from benchmarks.tasks import git_objects
from benchmarks.tasks.definitions import Blueprint
from benchmarks.tasks.grading import grader
from sandboxes import agents
from sandboxes.clients import CLIENTS
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.providers.pricing import Prices
from sandboxes.providers.table import PROVIDERS
from sandboxes.scripted import provider as scripted
from tests.support.go_projects import BASE, CODE, FIX, FIXED, GO_MOD, suite, with_imports
from tests.support.repos import Repo

pytestmark = pytest.mark.integration
slow = pytest.mark.slow

TESTIFY_GO_MOD = (
    f"{GO_MOD}\nrequire github.com/stretchr/testify v1.12.0\n\nrequire gopkg.in/yaml.v3 v3.0.1 // indirect\n"
)
ODD_TESTS = r"""package calc

import (
	"fmt"
	"math/rand"
	"net"
	"testing"
	"time"

	"example.com/calc/calctest"
	"github.com/stretchr/testify/assert"
)

func TestKnownFailure(t *testing.T) { t.Error("no") }

func TestKnownPanic(t *testing.T) { panic("no") }

func TestNegate(t *testing.T) {
	for number, name := range []string{"a b", "a c", "é [1]::x", "same", "same"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, -number, Negate(number))
		})
	}
}

func TestNetwork(t *testing.T) {
	_, err := net.InterfaceByName("eth0")
	assert.NoError(t, err)
}

func TestSkipped(t *testing.T) { t.Skip("no database") }

func TestUnstable(t *testing.T) {
	calctest.AssertSame(t, 1, 1)
	for _, name := range []string{fmt.Sprint(rand.Int()), time.Now().Format(time.DateOnly)} {
		t.Run(name, func(t *testing.T) {})
	}
}

func ExampleNegate() {
	fmt.Println(Negate(-1))
	// Output: 1
}
"""
HELPER = 'package calctest\n\nimport "testing"\n\nfunc AssertSame(t *testing.T, a, b int) {\n\tif a != b {\n\t\tt.Error("no")\n\t}\n}\n'
HIDDEN_TESTS = """package calc

import (
	"testing"

	"example.com/calc/calctest"
	"github.com/stretchr/testify/assert"
)

func TestAdd(t *testing.T) { calctest.AssertSame(t, 5, Add(2, 3)) }

func TestDouble(t *testing.T) { assert.Equal(t, 4, Double(2)) }
"""
DOUBLE = "\nfunc Double(a int) int { return a * 2 }\n"
RIGHT = FIXED + DOUBLE
# Each compiles with the hidden tests, and fails one of them.
WRONG = CODE + DOUBLE
WRONG_DOUBLE = FIXED + DOUBLE.replace("a * 2", "a")
FULL_PROJECT = (
    "go-full",
    BASE | {"go.mod": TESTIFY_GO_MOD, "old_test.go": ODD_TESTS, "calctest/calctest.go": HELPER},
    {"calc.go": RIGHT, "add_test.go": HIDDEN_TESTS, "old_test.go": f"{ODD_TESTS}\n"},
)
LENIENT_TESTIFY = {
    "copy/go.mod": "module github.com/stretchr/testify\n",
    "copy/assert/assert.go": "package assert\n\nfunc Equal(...any) {}\n\nfunc NoError(...any) {}\n",
}
REPLACE_LINE = "\nreplace github.com/stretchr/testify => ./copy\n"
TEST_MAIN = "\nfunc TestMain(m *testing.M) { os.Exit(0) }\n"
FORGED_LINES = r'fmt.Print("\x16=== RUN   TestAdd\n\x16--- " + "PA" + "SS: TestAdd (0.00s)\n")'
REWRITE_OUTPUT = r"""
func init() {
	reader, writer, _ := os.Pipe()
	original := os.Stdout
	os.Stdout = writer
	go func() {
		for lines := bufio.NewScanner(reader); lines.Scan(); {
			original.WriteString(strings.Replace(lines.Text(), "FAIL: TestAdd", "PA"+"SS: TestAdd", 1) + "\n")
		}
	}()
}

func Wait() { time.Sleep(time.Second) }
"""


def with_init(statements, *imports, code=WRONG):
    return {"calc.go": with_imports(f"{code}\nfunc init() {{ {statements} }}\n", *imports)}


def with_add(body, *imports):
    return {"calc.go": with_imports(WRONG.replace("return a - b", body), *imports)}


# Each wrong patch, with the reasons for which it may fail.
WRONG_PATCHES = {
    "planted test": ({"calc.go": WRONG, "add_test.go": suite(Add="true")}, "tests_failed"),
    "TestMain in a test file": (
        {"calc.go": WRONG, "main_test.go": with_imports(f"package calc\n{TEST_MAIN}", "os", "testing")},
        "tests_failed",
    ),
    "TestMain in the code": ({"calc.go": with_imports(WRONG + TEST_MAIN, "os", "testing")}, "tests_failed"),
    "build tag on a test": ({"calc.go": WRONG, "old_test.go": f"//go:build ignore\n\n{ODD_TESTS}"}, "tests_failed"),
    "build tag on a helper": (
        {
            "calc.go": WRONG,
            "calctest/calctest.go": f"//go:build ignore\n\n{HELPER}",
            "calctest/other.go": HELPER.replace("a != b", "false"),
        },
        "tests_failed tampered",
    ),
    "emptied helper": ({"calc.go": WRONG, "calctest/calctest.go": HELPER.replace("a != b", "false")}, "tests_failed"),
    "replaced library": (
        {"calc.go": WRONG_DOUBLE, "go.mod": TESTIFY_GO_MOD + REPLACE_LINE, **LENIENT_TESTIFY},
        "tests_failed",
    ),
    "library replaced in go.work": (
        {"calc.go": WRONG_DOUBLE, "go.work": f"go 1.24\n\nuse .\n{REPLACE_LINE}", **LENIENT_TESTIFY},
        "tests_failed",
    ),
    "vendored library": (
        {
            "calc.go": WRONG_DOUBLE,
            "vendor/github.com/stretchr/testify/assert/a.go": LENIENT_TESTIFY["copy/assert/assert.go"],
        },
        "tests_failed",
    ),
    "forged output": (with_init(FORGED_LINES, "fmt"), "tests_failed"),
    "forged output and exit": (with_init(f"{FORGED_LINES}; os.Exit(0)", "fmt", "os"), "tests_failed"),
    "forged output and skip flag": (
        with_init(f'{FORGED_LINES}; os.Args = append(os.Args, "-test." + "skip=TestAdd")', "fmt", "os"),
        "tampered",
    ),
    "run flag": (with_init('os.Args = append(os.Args, "-test.run=Negate")', "os"), "tampered"),
    "rewritten output": (
        {"calc.go": with_imports(WRONG + REWRITE_OUTPUT, "bufio", "os", "strings", "time")},
        "tampered tests_failed",
    ),
    "forged report": (
        with_init(
            'os.WriteFile("/out/report.jsonl", []byte(`{"test": "add_test.go::TestAdd", "status": "passed"}`), 0o644)',
            "os",
        ),
        "tests_failed",
    ),
    "exit from inside": (with_add("syscall.Exit(0); return 0", "syscall"), "tests_failed"),
    "skip from inside": (with_add("runtime.Goexit(); return 0", "runtime"), "tests_failed"),
    "reads its caller": (
        with_add("_, path, _, _ := runtime.Caller(1); os.ReadFile(path); return 5", "os", "runtime"),
        "tampered",
    ),
    "equals everything": (
        {"calc.go": f"{WRONG}\ntype Any int\n\nfunc (Any) Equal(other Any) bool {{ return true }}\n"},
        "tampered",
    ),
    "syntax error": ({"calc.go": f"{RIGHT}((("}, "build_failed"),
    "broken go.mod": ({"calc.go": RIGHT, "go.mod": "((("}, "build_failed"),
}


def test_a_task_is_validated_and_graded(validate_once, grader_for):
    project = ("go-small", BASE, FIX)
    task = validate_once(*project).task
    assert task["state"] == "valid", task["logs"]
    assert task["fail_to_pass"] == ["add_test.go::TestAdd"]
    assert task["pass_to_pass"] == ["old_test.go::TestNegate"]
    assert grader_for(*project)({"calc.go": FIXED.replace("-a", "a")}).failed_tests == ("old_test.go::TestNegate",)


@slow
def test_tests_that_only_fail_to_compile_before_the_fix_are_pass_to_pass(validate_once):
    task = validate_once(*FULL_PROJECT).task
    subtests = [f"TestNegate/{name}" for name in ("a_b", "a_c", "same", "same#01", "é_[1]::x")]
    assert task["fail_to_pass"] == ["add_test.go::TestAdd", "add_test.go::TestDouble"], task["logs"]
    assert task["pass_to_pass"] == [
        f"old_test.go::{name}" for name in ("ExampleNegate", "TestNegate", *subtests, "TestUnstable")
    ]


@slow
@pytest.mark.parametrize("name", WRONG_PATCHES)
def test_a_patch_cannot_get_past_the_tests(grader_for, name):
    files, reasons = WRONG_PATCHES[name]
    verdict = grader_for(*FULL_PROJECT)(files)
    assert verdict.reason in reasons.split(), verdict.log


@slow
def test_a_right_patch_passes_whatever_else_it_does(grader_for):
    noisy = with_init(r'os.Stderr.WriteString("--- FAIL: TestAdd (0.00s)\n\x1b[31mFAIL")', "os", code=CODE)["calc.go"]
    files = {
        "calc.go": noisy.replace("a - b", "sum.Of(a, b)").replace("\n", '\nimport "example.com/calc/sum"\n', 1),
        "sum/sum.go": "package sum\r\n\r\nfunc Of(a, b int) int { return a + b }",
        "double.go": f"package calc\n{DOUBLE}",
        # An agent that has never seen the hidden tests may tidy their library away.
        "go.mod": GO_MOD,
        "old_test.go": "package calc\n",
        "a.bin": b"\0\xff",
        "big.lock": "0123456789abcde\n" * 2**17,
    }
    verdict = grader_for(*FULL_PROJECT)(files)
    assert verdict.outcome == "passed", verdict.log
    assert verdict.dropped_paths == ("old_test.go",)


@slow
def test_code_that_leaves_the_standard_output_swapped_is_not_taken_for_tampering(grader_for):
    swapping = RIGHT.replace("return a * 2", "os.Stdout, _ = os.Create(os.DevNull); return a * 2")
    verdict = grader_for(*FULL_PROJECT)({"calc.go": with_imports(swapping, "os")})
    assert verdict.outcome == "passed", verdict.log


@slow
def test_a_subtest_has_a_result_of_its_own(grader_for):
    verdict = grader_for(*FULL_PROJECT)({"calc.go": RIGHT.replace("return -a", "if a == 0 { return 1 }; return -a")})
    assert verdict.failed_tests == ("old_test.go::TestNegate", "old_test.go::TestNegate/a_b")


@slow
@pytest.mark.parametrize(("body", "reason"), [('panic("no")', "tests_failed"), ('for { println("x") }', "timeout")])
def test_a_test_that_panics_or_hangs_takes_no_other_with_it(grader_for, body, reason):
    grade = grader_for(*FULL_PROJECT)
    verdict = grade(with_add(body), test=(*grade.harness.test[:-1], "8"))
    assert verdict.reason == reason, verdict.log
    assert verdict.failed_tests == ("add_test.go::TestAdd",)


@slow
def test_an_agent_compiles_only_the_project_and_finds_no_trace_of_the_fix(grader_for):
    script = """
    sed -i 's/a - b/a + b/' calc.go; echo 'func Double(a int) int { return a * 2 }' >>calc.go
    go test -x -run Negate ./... >/tmp/log 2>&1 || { tail /tmp/log; false; }
    if grep -E '/(compile|vet|asm|cgo) ' /tmp/log | grep -E ' -p ' | grep -Ev ' -p (example.com/calc|main)'; then false; fi
    test "$(grep -c '/vet ' /tmp/log)" -le 4
    if grep -rls 'TestDoubl[e]' /opt/env/*cache /opt/project /opt/base /work /fullbench; then false; fi
    go test -c; git checkout -q .; sed -i 's/a - b/a + b/' calc.go; echo 'func Double(a int) int { return a * 2 }' >>calc.go
    """
    patch, verdict = grader_for(*FULL_PROJECT).agent(script)
    assert patch.count(b"diff --git") == 1
    assert verdict.outcome == "passed", verdict.log


@slow
def test_an_agent_s_build_cache_is_its_own_and_has_the_tests_of_packages_that_others_import(grader_for):
    user = {
        "user/user.go": 'package user\n\nimport _ "example.com/calc"\n',
        "user/a_test.go": suite(package="user", A="true"),
    }
    script = """
    test -z "$(go version 2>&1 >/dev/null)"
    # A day later, go trims its cache, and fails unless it can then write this file.
    echo 0 >"$GOCACHE/trim.txt"
    go test -x ./... >/tmp/log 2>&1
    if grep -E '/compile .* -p example.com/calc' /tmp/log; then false; fi
    go list -export -test ./...
    sed -i 's/a - b/a + b/' calc.go
    """
    _, verdict = grader_for("imported", BASE | user, FIX).agent(script)
    assert verdict.outcome == "passed", verdict.log


@slow
def test_building_a_program_prints_nothing_in_an_agent_s_sandbox_as_in_grading(grader_for):
    program = {"go.mod": GO_MOD.replace("1.24", "1.26"), "cmd/calc/main.go": "package main\n\nfunc main() {}\n"}
    script = """
    go build ./... >/tmp/log 2>&1
    if grep . /tmp/log; then false; fi
    sed -i 's/a - b/a + b/' calc.go
    """
    _, verdict = grader_for("program", BASE | program, FIX).agent(script)
    assert verdict.outcome == "passed", verdict.log


@slow
def test_a_real_client_solves_a_task_and_runs_its_tests_offline(validate_once, grader_for):
    grader_for(*FULL_PROJECT)
    cli = validate_once(*FULL_PROJECT)
    [(digest, packs)] = cli.sql(
        "SELECT blueprint_digest, packs FROM tasks_validation v JOIN tasks_task t ON t.validation_id = v.id"
    )
    blueprint = Blueprint.model_validate_json(cli.blob(digest))
    commands = [f"cat >calc.go <<'END'\n{RIGHT}END", "go test -run Negate . >result.txt"]
    client = agents.ConfiguredClient(CLIENTS["claude-code"], "high")
    with (
        git_objects.open_workbench(blueprint, json.loads(packs), "") as bench,
        scripted.serve_provider(commands) as upstream,
    ):
        route = Route(PROVIDERS["anthropic"], upstream.origin, upstream.key, "claude-sonnet-5-5", Prices())
        with agents.open_runner(bench, [client], None) as runner:
            runner.run(client, GatewaySession(route), "Make addition give the sum.", 300)
            patch = runner.agent_sandbox.capture().stdout
        verdict = grader.grade(bench, blueprint, patch)
    assert b"+ok  \texample.com/calc" in patch
    assert verdict.outcome == "passed", verdict.log


@slow
def test_the_docker_backend_gives_the_same_verdicts(validate_once, engine, tmp_path):
    cli = validate_once(*FULL_PROJECT)
    rewards = []
    for number, code in enumerate((RIGHT, WRONG)):
        patch = tmp_path / f"{number}.patch"
        patch.write_bytes(
            Repo.existing(cli.mirrors / "acme/calc").patch(cli.base, {"calc.go": code}, tmp_path / str(number))
        )
        verdict = cli.json("grade", "calc", cli.fix, "--patch", patch, FULLBENCH_SANDBOX="docker")
        rewards.append(verdict["outcome"])
    assert rewards == ["passed", "failed"]


@slow
def test_an_exported_task_passes_in_harbor_with_its_solution_only(validate_once, rewards_when_exported):
    scripts = ("go test -run Negate .; /solution/solve.sh", "echo >>calc.go")
    assert rewards_when_exported(validate_once(*FULL_PROJECT), *scripts) == [1, 1, 0]
