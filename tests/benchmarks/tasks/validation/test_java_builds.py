"""Each kind of JVM build, locked online and then run offline."""

import io
import zipfile
from http.server import BaseHTTPRequestHandler

import pytest

from fullbench.util.text import likely_cause
from sandboxes.builds import toolchains
from sandboxes.builds.errors import BuildFailed
from sandboxes.network import socket_servers
from sandboxes.protocol import Command
from sandboxes.recipes.java import versions
from sandboxes.recipes.java.runtime import downloads
from sandboxes.recipes.protocol import DROPPED_PACKAGES_FILE, FallbackCause
from tests.support import java
from tests.support.java import ADD_TEST, CALC, CODE, FIXED, JUNIT_4, JUNIT_5, TESTNG, one_check, pom, suite

pytestmark = [pytest.mark.integration, pytest.mark.slow]

TESTNG_TESTS = """
    @DataProvider Object[][] rows() { return new Object[][] {{new Object(), 0}, {new Object(), 1}}; }
    @Test(dataProvider = "rows") public void adds(Object unstable, int b) { assertEquals(Calc.add(2, b), 2 + b); }
"""
JUNIT_5_TESTS = """
    @org.junit.jupiter.params.ParameterizedTest @org.junit.jupiter.params.provider.ValueSource(ints = {0, 1})
    void adds(int b) { assertEquals(2 + b, Calc.add(2, b)); }
"""
# No index has these versions, so a build that ran the plug-ins would fail.
NOT_FOR_TESTS = """<build><plugins>
<plugin><groupId>org.jacoco</groupId><artifactId>jacoco-maven-plugin</artifactId><version>0.0.0</version>
  <executions><execution><phase>initialize</phase><goals><goal>prepare-agent</goal></goals></execution></executions></plugin>
<plugin><artifactId>maven-surefire-plugin</artifactId><configuration><argLine>@{argLine} -Xss1m</argLine></configuration></plugin>
</plugins></build>"""
KOTLIN = "2.2.20"
KOTLIN_BUILD = f"""<build><sourceDirectory>src/main/kotlin</sourceDirectory><testSourceDirectory>src/test/kotlin</testSourceDirectory>
<plugins><plugin><groupId>org.jetbrains.kotlin</groupId><artifactId>kotlin-maven-plugin</artifactId><version>{KOTLIN}</version>
<executions><execution><goals><goal>compile</goal><goal>test-compile</goal></goals></execution></executions></plugin></plugins></build>"""
KOTLIN_CALC = "src/main/kotlin/Calc.kt"
KOTLIN_CODE = "package acme\n\nfun add(a: Int, b: Int) = a - b\n"
KOTLIN_TEST = "src/test/kotlin/Sums.kt"
KOTLIN_FIX = {
    KOTLIN_CALC: KOTLIN_CODE.replace("a - b", "a + b"),
    KOTLIN_TEST: "package acme\n\nimport kotlin.test.*\n\nclass AddTest {\n    @Test\n    fun `gives the sum`() = assertEquals(5, add(2, 3))\n}\n",
}
# A repository list of its own keeps Gradle from asking its plug-in portal.
GRADLE_SETTINGS = "pluginManagement { repositories { mavenCentral() } }\n"
GRADLEW = '#!/bin/sh\nexec "$JAVA_HOME/bin/java" -Xmx64m -jar "$PWD/gradle/wrapper/gradle-wrapper.jar" "$@"\n'


def run_as_agent(task, script):
    """Returns what a script prints in an agent's sandbox, and the patch that it leaves."""
    with task.bench.open_agent_sandbox() as agent:
        result = agent.sandbox.run(Command(["sh", "-ec", script], task.bench.harness.variables))
        assert result.ok, result.log
        return result.stdout.decode(), agent.capture().stdout


def test_maven_modules_in_a_subfolder_run_on_jdk_8_each_with_its_own_framework(tmp_path):
    core = "test.fullbench.acme:core:1.0-SNAPSHOT"
    modules = (
        "<packaging>pom</packaging><modules><module>core</module><module>app</module><module>broken</module></modules>"
    )
    base = {
        "jvm/pom.xml": pom(name="parent", release=1.8, more=modules),
        "jvm/core/pom.xml": pom(JUNIT_4, name="core", release=1.8, more=NOT_FOR_TESTS),
        "jvm/app/pom.xml": pom(core, "org.testng:testng:7.5.1:test", name="app", release=1.8),
        "jvm/broken/pom.xml": pom(name="broken", release=1.8),
        "jvm/broken/src/main/java/Broken.java": "class {",
        f"jvm/core/{CALC}": CODE,
    }
    tests = {
        f"jvm/app/{ADD_TEST}": suite("AddTest", TESTNG_TESTS, TESTNG),
        f"jvm/core/{ADD_TEST}": one_check("AddTest", "Calc.add(2, 3)", 5, JUNIT_4),
    }
    with java.open_bench(tmp_path, base, {f"jvm/core/{CALC}": FIXED, **tests}) as task:
        before = task.run({}, list(tests))
        output, patch = run_as_agent(task, "cd jvm; mvn -B test; java -version 2>&1")
    assert before.statuses == {
        f"jvm/app/{ADD_TEST}::AddTest.adds[1]": "passed",
        f"jvm/app/{ADD_TEST}::AddTest.adds[2]": "failed",
        f"jvm/core/{ADD_TEST}::AddTest.works": "failed",
    }, before.result.log
    assert before.canary == "failed"
    assert "BUILD SUCCESS" in output
    assert 'version "1.8' in output
    assert patch == b""


def test_a_later_release_that_a_test_library_brings_is_emptied(tmp_path):
    # JUnit 4 depends on hamcrest-core 1.3, which this project at version 1.0 claims to be.
    own_classes = {
        f"src/main/java/org/hamcrest/{name}.java": f"package org.hamcrest;\npublic interface {name} {{ }}\n"
        for name in ("SelfDescribing", "Factory", "Condition")
    }
    with java.open_bench(tmp_path, java.BASE | own_classes, java.FIX) as task:
        output, _ = run_as_agent(task, "cat /opt/env/repository/org/hamcrest/hamcrest-core/*/*.jar | wc -c")
    assert output == "22\n"


def test_releases_stand_in_for_a_parent_and_a_library_whose_snapshots_are_gone(tmp_path):
    parent = "<groupId>org.sonatype.oss</groupId><artifactId>oss-parent</artifactId><version>9-SNAPSHOT</version>"
    library = "org.apache.commons:commons-lang3:3.14.0-SNAPSHOT"
    # Maven looks for a snapshot only if the build names a repository.
    repository = f"<repository><id>snapshots</id><url>{downloads.index_url()}</url></repository>"
    more = f"<parent>{parent}</parent><repositories>{repository}</repositories>"
    base = java.BASE | {"pom.xml": pom(JUNIT_4, library, more=more)}
    with java.open_bench(tmp_path, base, java.FIX) as task:
        after = task.run(java.FIX, [ADD_TEST])
        missing = task.bench.harness.environment.lock[DROPPED_PACKAGES_FILE]
    assert set(after.statuses.values()) == {"passed"}, after.result.log
    assert missing.startswith("commons-lang3-3.14.0-SNAPSHOT, oss-parent-9-SNAPSHOT, for which it has the release")


def test_kotlin_tests_run_in_maven(tmp_path):
    libraries = (
        f"org.jetbrains.kotlin:kotlin-stdlib:{KOTLIN}",
        f"org.jetbrains.kotlin:kotlin-test-junit5:{KOTLIN}:test",
    )
    base = {"pom.xml": pom(*libraries, JUNIT_5, more=KOTLIN_BUILD), KOTLIN_CALC: KOTLIN_CODE}
    with java.open_bench(tmp_path, base, KOTLIN_FIX) as task:
        after = task.run(KOTLIN_FIX, [KOTLIN_TEST])
    assert after.statuses == {f"{KOTLIN_TEST}::AddTest.gives the sum": "passed"}, after.result.log
    assert after.canary == "failed"


@pytest.fixture
def distribution_url(settings):
    """The URL of a Gradle distribution on loopback, packed from the toolchain."""
    [layer] = toolchains.layers(["gradle=8.11.1"]).values()
    home = layer / "share/gradle-8.11.1"
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", strict_timestamps=False) as archive:
        for path in home.rglob("*"):
            archive.write(path, path.relative_to(home.parent))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200)
            self.send_header("Content-Length", packed.tell())
            self.end_headers()
            self.wfile.write(packed.getbuffer())

    with socket_servers.serve_on_loopback(Handler) as port:
        # A build may reach a private address only if one of the operator's indexes is there.
        settings.NPM_URL = f"http://localhost:{port}"
        yield f"http://localhost:{port}/gradle-8.11.1-bin.zip"


def test_gradle_modules_run_on_the_wrapper_s_distribution_and_cannot_be_steered(tmp_path, distribution_url):
    script = """plugins { id 'java-library'; id 'jacoco' }
repositories { mavenCentral() }
java { toolchain { languageVersion = JavaLanguageVersion.of(17) } }
"""
    core = f"{script}dependencies {{ testImplementation 'org.junit.jupiter:junit-jupiter:5.11.4' }}\ntest {{ useJUnitPlatform() }}\n"
    app = f"{script}dependencies {{ implementation project(':core'); testImplementation 'org.testng:testng:7.10.2' }}\ntest {{ useTestNG() }}\n"
    base = {
        "settings.gradle": f"{GRADLE_SETTINGS}include 'core', 'app'\n",
        "gradlew": GRADLEW,
        "gradle/wrapper/gradle-wrapper.properties": f"distributionUrl={distribution_url}\n".replace(":", "\\:"),
        "core/build.gradle": core,
        "app/build.gradle": app,
        f"core/{CALC}": CODE,
        f"core/{java.OLD_TEST}": one_check("OldTest", "Calc.negate(1)", -1),
    }
    tests = {
        f"app/{ADD_TEST}": suite("AddTest", TESTNG_TESTS, TESTNG),
        f"core/{ADD_TEST}": suite("AddTest", JUNIT_5_TESTS),
    }
    steering = {
        "core/build.gradle": f"{core}test.enabled = false\n",
        "build.gradle": "allprojects { tasks.withType(Test).configureEach { enabled = false } }",
        "buildSrc/build.gradle": "throw new Error()",
    }
    with java.open_bench(tmp_path, base, {f"core/{CALC}": FIXED, **tests}) as task:
        steered = task.run(steering, list(tests))
        output, patch = run_as_agent(task, "sh gradlew test; ls core/build/test-results/test")
    assert steered.statuses == {
        f"app/{ADD_TEST}::AddTest.adds[0]": "passed",
        f"app/{ADD_TEST}::AddTest.adds[1]": "failed",
        f"core/{ADD_TEST}::AddTest.adds(int)[1]": "passed",
        f"core/{ADD_TEST}::AddTest.adds(int)[2]": "failed",
    }, steered.result.log
    assert steered.canary == "failed"
    assert "TEST-acme.OldTest.xml" in output
    assert patch == b""


def test_kotlin_tests_run_in_gradle_with_no_wrapper(tmp_path):
    script = f"""plugins {{ kotlin("jvm") version "{KOTLIN}" }}
repositories {{ mavenCentral() }}
kotlin {{ jvmToolchain(17) }}
dependencies {{ testImplementation(kotlin("test")) }}
tasks.test {{ useJUnitPlatform() }}
"""
    base = {"settings.gradle.kts": GRADLE_SETTINGS, "build.gradle.kts": script, KOTLIN_CALC: KOTLIN_CODE}
    with java.open_bench(tmp_path, base, KOTLIN_FIX) as task:
        after = task.run(KOTLIN_FIX, [KOTLIN_TEST])
    assert after.statuses == {f"{KOTLIN_TEST}::AddTest.gives the sum()": "passed"}, after.result.log
    assert after.canary == "failed"


def test_a_build_that_fails_is_explained_by_the_compiler_s_own_line():
    with pytest.raises(BuildFailed) as failure:
        java.RECIPE.resolve_environment(java.commit(java.BASE, java.FIX | {CALC: CODE.replace("a - b", '"text"')}))
    assert "Calc.java:[5,16] incompatible types" in likely_cause(str(failure.value))


def test_a_project_for_which_jdk_8_is_too_old_and_17_too_new_gets_11():
    # JDK 11 added `isBlank`, and JDK 13 made this call of `newFileSystem` ambiguous.
    uses = """class Uses {
        boolean blank = "".isBlank();
        Object open(java.nio.file.Path zip) throws Exception { return java.nio.file.FileSystems.newFileSystem(zip, null); }
    }"""
    base = java.BASE | {"pom.xml": pom(JUNIT_4, release=8), "src/main/java/Uses.java": uses}
    project = java.commit(base, java.FIX)
    environment = java.RECIPE.resolve_environment(project)
    assert environment.toolchains[0].startswith("openjdk=11.")

    # A commit may also start from the environment of an earlier one, for which JDK 8 was enough.
    shared = environment.model_copy(update={"toolchains": (f"openjdk={versions.JDKS[8]}",)})
    [fallback] = java.RECIPE.fallback_harnesses(project, shared, FallbackCause.FIX_FAILS)
    assert fallback.environment.toolchains == environment.toolchains
