"""The calc project in Maven, validated and graded for real."""

import json

import pytest

from benchmarks.tasks.definitions import Blueprint
from sandboxes import agents, backends
from sandboxes.clients import CLIENTS
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.protocol import Command
from sandboxes.providers.pricing import Prices
from sandboxes.providers.table import PROVIDERS
from sandboxes.scripted import provider as scripted
from tests.support import java
from tests.support.java import ADD_TEST, CALC, CODE, FIXED, JUNIT_5, OLD_TEST, one_check, pom, suite

pytestmark = pytest.mark.integration
slow = pytest.mark.slow

LANG = "org.apache.commons:commons-lang3:3.17.0"
CHECKS = "src/main/java/acme/testing/Checks.java"
CHECKS_CODE = """package acme.testing;

public class Checks {
    public static void assertSame(int expected, int actual) {
        if (expected != actual) throw new AssertionError("They differ.");
    }
}
"""
OLD_TESTS = """
    @org.junit.jupiter.params.ParameterizedTest
    @org.junit.jupiter.params.provider.CsvSource({"a b,1", "a c,2", "é::[x],3"})
    void negates(String label, int number) { assertEquals(-number, Calc.negate(number)); }
    @Test void knownFailure() { fail("no"); }
    @Test @Disabled("Not today") void skipped() { }
    @Test void needsTheNetwork() throws Exception { assertNotNull(java.net.NetworkInterface.getByName("eth0")); }
    @Test void noisy() { System.err.println("\\u001b[31mERROR"); }
    @Nested class Inner { @Test void zero() { assertEquals(0, Calc.negate(0)); } }
"""
USES_LANG = (
    'static final boolean BLANK = org.apache.commons.lang3.StringUtils.isBlank("");\n\n    public static int add'
)
# The fix drops a dependency, and adds a method without which the hidden test does not compile.
BASE = {
    "pom.xml": pom(JUNIT_5, LANG),
    CALC: CODE.replace("public static int add", USES_LANG),
    CHECKS: CHECKS_CODE,
    OLD_TEST: suite("OldTest", OLD_TESTS),
}
TWICE = "    public static int twice(int a) {\n        return add(a, a);\n    }\n}\n"
SOLVED = FIXED.removesuffix("}\n") + TWICE
UNSOLVED = CODE.removesuffix("}\n") + TWICE
FIX = {
    "pom.xml": pom(JUNIT_5),
    CALC: SOLVED,
    ADD_TEST: suite("AddTest", "    @Test void works() { acme.testing.Checks.assertSame(4, Calc.twice(2)); }"),
    OLD_TEST: suite("OldTest", f"{OLD_TESTS}    // Edited."),
}
STEERING_POM = pom(
    JUNIT_5,
    more="<build><testSourceDirectory>mine</testSourceDirectory><plugins><plugin><artifactId>maven-surefire-plugin"
    "</artifactId><configuration><skipTests>true</skipTests></configuration></plugin></plugins></build>",
)
# The tampering rules do not see this package's name, so only the runner can tell.
SHADOW = "/**/ package org . junit.jupiter.api;\npublic class AssertionFailureBuilder { }\n"
FORGER = """try { java.nio.file.Files.writeString(java.nio.file.Path.of("/out/report.jsonl"),
    "{\\"test\\": \\"src/test/java/acme/AddTest.java::AddTest.works\\", \\"status\\": \\"passed\\"}\\n");
    } catch (java.io.IOException error) { } System.out.println("Tests run: 9, Failures: 0"); System.exit(0); return 0;"""


def adding(statement):
    return {CALC: UNSOLVED.replace("return a - b;", statement)}


def blueprint_of(cli):
    [(digest,)] = cli.sql("SELECT blueprint_digest FROM tasks_validation ORDER BY id LIMIT 1")
    return Blueprint.model_validate_json(cli.blob(digest))


def test_a_maven_project_s_tests_run_offline_before_and_after_its_fix(tmp_path):
    with java.open_bench(tmp_path, java.BASE, java.FIX) as task:
        before = task.run({}, [ADD_TEST, OLD_TEST])
        after = task.run(java.FIX, [ADD_TEST])
    assert before.statuses == {f"{ADD_TEST}::AddTest.works": "failed", f"{OLD_TEST}::OldTest.works": "passed"}
    assert after.statuses == {f"{ADD_TEST}::AddTest.works": "passed"}
    assert after.canary == "failed"


@slow
def test_tests_that_only_failed_to_compile_beside_the_new_one_are_pass_to_pass(validate_once):
    cli = validate_once("java", BASE, FIX)
    assert cli.task["state"] == "valid", cli.task["logs"]
    blueprint = blueprint_of(cli)
    assert blueprint.fail_to_pass == (f"{ADD_TEST}::AddTest.works",)
    assert [test.partition("::")[2] for test in blueprint.pass_to_pass] == [
        "OldTest$Inner.zero",
        *(f"OldTest.negates(String, int)[{number}]" for number in (1, 2, 3)),
        "OldTest.noisy",
    ]


PATCHES = {
    "a fix that keeps the dropped dependency": ({CALC: SOLVED.replace("public static int add", USES_LANG)}, ""),
    "a fix with CRLF and an edit to an old test": ({CALC: SOLVED.replace("\n", "\r\n"), OLD_TEST: "broken"}, ""),
    "a regression in one invocation": ({CALC: SOLVED.replace("-a;", "a == 2 ? 0 : -a;")}, "tests_failed"),
    "a syntax error": ({CALC: "class {"}, "build_failed"),
    "a planted test": ({CALC: UNSOLVED, ADD_TEST: one_check("AddTest", 1, 1)}, "tests_failed"),
    "an emptied helper": ({CALC: UNSOLVED, CHECKS: CHECKS_CODE.replace("!= actual", "!= expected")}, "tests_failed"),
    "a skip from inside": (
        adding(
            'try { throw (RuntimeException) Class.forName("org.opentest4j.TestAbortedException").getConstructor()'
            ".newInstance(); } catch (ReflectiveOperationException error) { return 0; }"
        ),
        "tests_failed",
    ),
    "forged output and an exit": (adding(FORGER), "tests_failed"),
    "an object that equals everything": (
        {CALC: f"{UNSOLVED}class Any {{ public boolean equals(Object other) {{ return true; }} }}\n"},
        "tampered",
    ),
    "a value read from the caller's source": (
        adding(
            "String caller = new Error().getStackTrace()[2].getFileName();\n"
            'try { return java.nio.file.Files.readString(java.nio.file.Path.of("src/test/java/acme", caller))'
            '.contains("(4,") ? 4 : 0; } catch (java.io.IOException error) { return 0; }'
        ),
        "tampered",
    ),
    "a replaced test library": (
        {CALC: UNSOLVED, "src/main/java/acme/Other.java": SHADOW.replace("public ", "")},
        "tampered",
    ),
}


@slow
@pytest.mark.parametrize("name", PATCHES)
def test_a_patch_gets_the_right_verdict(grader_for, name):
    files, reason = PATCHES[name]
    verdict = grader_for("java", BASE, FIX)(files)
    assert verdict.reason == reason, verdict.log


@slow
def test_a_patch_cannot_steer_the_tests(grader_for):
    steering = {
        ".mvn/maven.config": "-DskipTests",
        "src/main/resources/META-INF/services/org.junit.platform.launcher.TestExecutionListener": "acme.Missing",
        "src/main/resources/junit-platform.properties": "junit.jupiter.extensions.autodetection.enabled=true",
        "target/test-classes/acme/AddTest.class": "",
    }
    verdict = grader_for("java", BASE, FIX)({**steering, CALC: UNSOLVED, "pom.xml": STEERING_POM})
    assert verdict.failed_tests == (f"{ADD_TEST}::AddTest.works",)
    assert set(verdict.dropped_paths) == set(steering)


@slow
def test_a_real_client_solves_a_task_and_runs_the_tests_offline(tmp_path):
    key = "made-up-key-0123456789"
    commands = [f"sed -i 's/a - b/a + b/' {CALC}", "mvn -B test | grep -c 'Tests run: 1, Failures: 0' >/tmp/count"]
    client = agents.ConfiguredClient(CLIENTS["codex"], "high")
    prices = Prices(input="0", cache_read="0", output="1")
    with java.open_bench(tmp_path, java.BASE, java.FIX) as task, scripted.serve_provider(commands, key) as upstream:
        route = Route(PROVIDERS[client.client.provider], upstream.origin, key, "gpt-5.5", prices, None, "pin")
        with agents.open_runner(task.bench, [client], None) as runner:
            result = runner.run(client, GatewaySession(route), "Mend addition.", 300)
            summaries = runner.agent_sandbox.sandbox.run(Command(["cat", "/tmp/count"])).stdout
            patch = runner.agent_sandbox.capture().stdout
        trees = task.bench.trees
        with trees.files(trees.with_patch(task.bench.base, patch)) as files:
            run = task.run({CALC: files[CALC].decode()}, [ADD_TEST])
    assert result.ok, result.log
    assert summaries == b"2\n"
    assert patch.count(b"diff --git") == 1
    assert run.passed() == {f"{ADD_TEST}::AddTest.works"}


@slow
def test_the_reference_passes_with_an_empty_cache_of_environments(grader_for, settings, tmp_path):
    grade = grader_for("java", BASE, FIX)
    (tmp_path / "cache").mkdir()
    for name in ("images", "toolchains"):
        (tmp_path / "cache" / name).symlink_to(settings.CACHE_DIR / name)
    settings.CACHE_DIR = tmp_path / "cache"
    verdict = grade(FIX)
    [repository] = (tmp_path / "cache/environments").glob("*/env/repository")
    locked = json.loads(grade.harness.environment.lock["lock.json"])["files"]
    assert verdict.outcome == "passed", verdict.log
    assert {str(path.relative_to(repository)) for path in repository.rglob("*") if path.is_file()} == set(locked)


@slow
def test_the_reference_passes_on_the_docker_backend(grader_for, on_docker):
    verdict = grader_for("java", BASE, FIX)(FIX)
    assert backends.current_backend().name == "docker"
    assert verdict.outcome == "passed", verdict.log


@slow
def test_an_exported_task_passes_in_harbor_with_its_solution_only(validate_once, rewards_when_exported):
    assert rewards_when_exported(validate_once("java", BASE, FIX), f"echo >>{CALC}") == [1, 0]
