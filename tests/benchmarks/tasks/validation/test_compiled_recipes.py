"""Faults of other benchmarks whose test is the same under the go, rust and java recipes."""

from types import SimpleNamespace

import pytest

from tests.support import go_projects, java, rust

pytestmark = [pytest.mark.integration, pytest.mark.slow]

# Each of these tests passes on about half its runs.
COINS = range(40)
GO_COINS = {f"Coin{number}": "rand.Intn(2) == 0" for number in COINS}
RUST_COIN = "use std::hash::*; assert!(std::collections::hash_map::RandomState::new().hash_one(0) % 2 == 0);"
JAVA_COIN = "@Test public void coin{}() {{ assertTrue(Math.random() < 0.5); }}\n"

PROJECTS = {
    "go": SimpleNamespace(
        task=("go-small", go_projects.BASE, go_projects.FIX),
        code_file="calc.go",
        fixed=go_projects.FIXED,
        test_file="add_test.go",
        passes_already=go_projects.suite(Add="Add(2, 0) == 2"),
        skipped='package calc\n\nimport "testing"\n\nfunc TestAdd(t *testing.T) { t.Skip("needs a GPU") }\n',
        flaky=go_projects.suite("math/rand", Add="Add(2, 3) == 5", **GO_COINS),
        renamed={"calc.go": None, "sums.go": go_projects.FIXED},
        command="go test ./...",
    ),
    "rust": SimpleNamespace(
        task=("rust", rust.BASE, rust.FIX),
        code_file="src/lib.rs",
        fixed=rust.FIXED + rust.module(rust.NEGATES),
        test_file="tests/add.rs",
        passes_already=rust.function("adds", "assert_eq!(calc::add(2, 0), 2);"),
        skipped=rust.function("adds", "assert_eq!(calc::add(2, 3), 5);", '#[ignore = "needs a GPU"]\n'),
        flaky=rust.function("adds", "assert_eq!(calc::add(2, 3), 5);")
        + "".join(rust.function(f"coin{number}", RUST_COIN) for number in COINS),
        renamed={"src/lib.rs": "mod sums;\npub use sums::*;\n", "src/sums.rs": rust.FIXED},
        command="cargo test",
    ),
    "java": SimpleNamespace(
        task=("java-small", java.BASE, java.FIX),
        code_file=java.CALC,
        fixed=java.FIXED,
        test_file=java.ADD_TEST,
        passes_already=java.one_check("AddTest", "Calc.add(2, 0)", 2, java.JUNIT_4),
        skipped=java.suite("AddTest", '@Test @Ignore("needs a GPU") public void works() { }', java.JUNIT_4),
        flaky=java.suite(
            "AddTest",
            "@Test public void works() { assertEquals(5, Calc.add(2, 3)); }\n" + "".join(map(JAVA_COIN.format, COINS)),
            java.JUNIT_4,
        ),
        renamed={java.CALC: None, "src/main/java/acme/Sums.java": java.FIXED.replace("public class", "class")},
        command="mvn -B test",
    ),
}


@pytest.fixture(params=PROJECTS)
def project(request):
    return PROJECTS[request.param]


@pytest.fixture
def validate_with(project, validate_once):
    """Returns a function that validates the project's fix with another hidden test, and gives the task."""
    name, base, _ = project.task

    def validate(kind):
        fix = {project.code_file: project.fixed, project.test_file: getattr(project, kind)}
        return validate_once(f"{name} {kind}", base, fix).task

    return validate


def test_a_test_that_passes_without_the_fix_makes_no_task(validate_with):
    task = validate_with("passes_already")
    assert task["state"] == "invalid"
    assert task["checks"]["fails_before"] == "failed"


def test_validation_quotes_why_the_commit_s_test_was_skipped(validate_with):
    task = validate_with("skipped")
    assert task["state"] == "invalid"
    assert "was skipped" in task["reason"]
    assert "needs a GPU" in task["reason"]


def test_flaky_tests_are_dropped(validate_with):
    task = validate_with("flaky")
    deciding = [*task["fail_to_pass"], *task["pass_to_pass"]]
    assert len(task["dropped_tests"]) >= len(COINS) * 0.75, task["reason"]
    assert sum("coin" in test.lower() for test in deciding) <= len(COINS) * 0.2


def test_a_right_fix_passes_whatever_its_bytes_and_its_size(project, grader_for):
    files = {
        **{path: text and text.replace("\n", "\r\n").rstrip() for path, text in project.renamed.items()},
        "notes.txt": "café".encode("latin-1"),
        "logo.bin": b"\0\xff",
        "big.lock": "0123456789abcde\n" * 2**17,
    }
    verdict = grader_for(*project.task)(files)
    assert verdict.outcome == "passed", verdict.log


def test_an_agent_sees_no_history_and_its_patch_holds_no_build_output(project, grader_for):
    script = f"""
    test "$(git rev-list --all --reflog | wc -l)" = 1
    test -z "$(git remote)"
    if git cat-file --batch-all-objects --batch | grep -a 'a + [b]'; then false; fi
    if grep -rls 'a + [b]' /opt/project /opt/base /work /fullbench; then false; fi
    sed -i 's/a - b/a + b/' {project.code_file}
    {project.command}
    """
    patch, verdict = grader_for(*project.task).agent(script)
    assert patch.count(b"diff --git") == 1
    assert verdict.outcome == "passed", verdict.log
