"""What the java recipe reads from a project's files: its layout, its build, its JDK and its interface."""

from dataclasses import replace
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.tasks.preparation import assertion_helpers
from benchmarks.tasks.specs import leaks
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import path_matcher
from sandboxes.recipes.java import versions
from sandboxes.recipes.java.declarations import find_declarations
from sandboxes.recipes.java.project_builds import find_build
from sandboxes.recipes.protocol import FileKind
from tests.sandboxes.recipes.test_contract import EMPTY_ENVIRONMENT
from tests.support.java import ADD_TEST, BASE, CALC, CODE, FIX, JUNIT_4, RECIPE, commit, pom, suite

WRAPPER = "gradle/wrapper/gradle-wrapper.properties"


def build_of(files, fix=None):
    return find_build(commit(files, fix or {}))


def notes_of(base, fix):
    project = commit(base, fix)
    return [note.partition("`: ")[2] or note for note in RECIPE.interface_notes(project, project.code, project.tests)]


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("core/src/main/kotlin/A.kt", FileKind.CODE),
        ("src/main/java/acme/test/Runner.java", FileKind.CODE),
        ("src/main/java/com/example/docs/A.java", FileKind.CODE),
        ("src/main/resources/messages.properties", FileKind.CODE),
        ("src/acme/A.java", FileKind.CODE),
        ("src/integrationTest/java/A.java", FileKind.TEST),
        ("src/jvmTest/kotlin/A.kt", FileKind.TEST),
        ("src/test/resources/project/src/main/java/A.java", FileKind.TEST),
        ("src/test/resources/project/pom.xml", FileKind.TEST),
        ("guava-tests/test/acme/ATest.java", FileKind.TEST),
        ("tests/pom.xml", FileKind.OTHER),
        ("buildSrc/src/main/kotlin/A.kt", FileKind.OTHER),
        ("examples/src/main/java/A.java", FileKind.OTHER),
        ("src/jmh/java/A.java", FileKind.OTHER),
        ("build.gradle.kts", FileKind.OTHER),
    ],
)
def test_a_file_s_first_source_set_decides_its_kind(path, kind):
    assert RECIPE.classify(path) == kind


@pytest.mark.parametrize(
    ("path", "is_protected"),
    [
        (".mvn/extensions.xml", True),
        ("target/classes/acme/Calc.class", True),
        ("init.gradle", True),
        ("buildSrc/build.gradle", True),
        ("src/main/resources/META-INF/services/org.testng.ITestNGListener", True),
        ("src/main/resources/META-INF/services/org.junit.jupiter.api.extension.Extension", True),
        ("src/main/resources/META-INF/services/javax.annotation.processing.Processor", True),
        ("src/main/resources/META-INF/services/acme.Plugin", False),
        ("src/main/java/acme/target/Goal.java", False),
        ("pom.xml", False),
    ],
)
def test_what_steers_the_tests_is_protected(path, is_protected):
    assert path_matcher(RECIPE.harness(commit(BASE, FIX), EMPTY_ENVIRONMENT).protected)(path) == is_protected


@pytest.mark.parametrize(("name", "is_helper"), [("SumChecks", True), ("SumFactory", False)])
def test_throwing_an_assertion_error_makes_only_a_checking_class_a_test_helper(name, is_helper):
    path = f"src/main/java/acme/{name}.java"
    code = f"public class {name} {{\n    static int of(int sum) {{\n        throw new AssertionError();\n    }}\n}}\n"
    fix = FIX | {ADD_TEST: suite("AddTest", f"Object helper = new {name}();")}
    helpers = assertion_helpers.find_helpers(
        commit(BASE | {path: code}, fix), fix, RECIPE.classify, path_matcher(("src/test/",))
    )
    assert path_matcher(helpers.protected)(path) == is_helper


def test_a_changed_base_class_or_fixture_selects_the_tests_that_use_it():
    folder = "src/test/java/acme"
    files = BASE | {
        f"{folder}/BaseTest.java": 'abstract class BaseTest { @Test void reads() { load("sums.csv"); } }',
        f"{folder}/FastTest.java": "class FastTest extends BaseTest { }",
        "src/test/resources/sums.csv": "",
    }
    project = commit(files, {})
    assert RECIPE.tests_for(project, [f"{folder}/BaseTest.java"]) == [f"{folder}/FastTest.java"]
    assert RECIPE.tests_for(project, ["src/test/resources/sums.csv"]) == [f"{folder}/FastTest.java"]
    assert RECIPE.tests_for(project, [CALC]) == [f"{folder}/OldTest.java"]


def test_the_build_is_the_outermost_that_has_the_tests_module():
    profile = "<profiles><profile><id>extra</id><modules><module>core</module></modules></profile></profiles>"
    files = {"pom.xml": pom(), "jvm/pom.xml": pom(more=profile), "jvm/core/pom.xml": pom(), "jvm/build.gradle": ""}
    build = build_of(files, {f"jvm/core/{ADD_TEST}": ""})
    assert (build.tool, build.root, build.profiles) == ("maven", "jvm/", ("extra",))


def enforcing(rule):
    return f"<build><plugins><plugin><requireJavaVersion><version>{rule}</version></requireJavaVersion></plugin></plugins></build>"


@pytest.mark.parametrize(
    ("files", "jdks"),
    [
        ({"pom.xml": pom(release=1.6)}, [8, 11, 17, 21, 25]),
        ({"pom.xml": pom(release=22)}, [25]),
        ({"pom.xml": "<project/>"}, [17, 21, 25]),
        ({"pom.xml": pom(release=8).replace("compiler.target", "compiler.release")}, [11, 17, 21, 25]),
        ({"pom.xml": pom(release=8, more=enforcing("[17,22)"))}, [17, 21]),
        ({"pom.xml": pom(release=8), ".java-version": "temurin-21.0.2\n"}, [21, 25]),
        ({"build.gradle.kts": "kotlin { jvmToolchain(21) }"}, [21, 25]),
        ({"build.gradle": "sourceCompatibility = '1.8'", WRAPPER: "distributionUrl=gradle-8.4-bin.zip"}, [8, 11, 17]),
        ({"build.gradle": "sourceCompatibility = 11", WRAPPER: "distributionUrl=gradle-9.0.0-bin.zip"}, [17, 21]),
    ],
)
def test_the_jdk_is_the_one_that_the_build_names_and_its_tool_runs_on(files, jdks):
    assert versions.usable_jdks(build_of(files)) == jdks


def test_a_jdk_that_cannot_be_had_is_named():
    with pytest.raises(BuildFailed, match="needs JDK 31"):
        RECIPE.declared_dependencies(commit({"pom.xml": pom(release=31)}, {}))


def test_a_commit_that_mentions_a_java_version_may_need_another_jdk():
    assert versions.mentions_a_jdk(commit(BASE, {ADD_TEST: "@EnabledForJreRange(min = JAVA_17)"}))
    assert not versions.mentions_a_jdk(commit(BASE, FIX))


def test_maven_is_never_newer_than_the_commit():
    [path] = versions.maven_distributions(build_of(BASE), date(2025, 3, 1))
    assert path.endswith("apache-maven-3.9.9-bin.tar.gz")


def test_a_dropped_dependency_changes_what_is_declared():
    dropping = commit(BASE | {"pom.xml": pom(JUNIT_4, "a:b:1")}, {"pom.xml": BASE["pom.xml"]})
    assert RECIPE.declared_dependencies(dropping) != RECIPE.declared_dependencies(
        replace(dropping, before=dropping.after)
    )


def test_java_notes_give_the_full_signature_of_what_the_tests_use_and_no_body():
    members = """
    public static final int LIMIT = 41 + 1, UNUSED = 2;
    @Deprecated public static <T> long add(/* first */ T a,
        Rounding rounding) throws Exception { return 41; }
    public enum Rounding { UP(41), DOWN(2) }
    public interface Listener { void heard(int sum); }
    private static int secret() { return 41; }
}"""
    code = CODE.replace("int a) {", "int renamed) {").removesuffix("}\n") + members
    test = suite("AddTest", "Listener l = s -> secret(Calc.add(LIMIT, UP), Calc.negate(1));")
    assert notes_of(BASE, {CALC: code, ADD_TEST: test}) == [
        "`public static final int LIMIT` in `acme.Calc`",
        "`public static <T> long add(T a, Rounding rounding) throws Exception` in `acme.Calc`",
        "`public enum Rounding` in `acme.Calc`",
        "`UP` in `acme.Calc.Rounding`",
        "`public interface Listener` in `acme.Calc`",
        "`void heard(int sum)` in `acme.Calc.Listener`",
    ]


def test_kotlin_notes_leave_out_bodies_and_default_values():
    code = """package acme

data class Sum(val total: Int = 41) {
    val isEven: Boolean = total % 2 == 0

    companion object {
        @JvmStatic
        fun of(vararg parts: Int, start: Int = 41): Sum = Sum(parts.sum())
    }
}
"""
    fix = {"src/main/kotlin/Sum.kt": code, "src/test/kotlin/SumTest.kt": "val even = Sum.of(1).isEven\n"}
    assert notes_of(BASE, fix) == [
        "`data class Sum(val total: Int = …)` in `acme`",
        "`val isEven: Boolean` in `acme.Sum`",
        "`companion object` in `acme.Sum`",
        "`@JvmStatic fun of(vararg parts: Int, start: Int = …): Sum` in `acme.Sum.Companion`",
    ]


@pytest.mark.parametrize(
    ("code", "call", "signature"),
    [
        ("record Sum(int a, int carry) { }", "carry()", "record Sum(int a, int carry)"),
        ("import lombok.Data;\n@Data class Sum { private int carry; }", "getCarry()", "private int carry"),
    ],
)
def test_notes_give_the_source_of_a_generated_accessor(code, call, signature):
    fix = {"src/main/java/Sum.java": code, ADD_TEST: suite("AddTest", f"int carried = Calc.sum().{call};")}
    assert f"`{signature}`" in "\n".join(notes_of(BASE, fix))


@pytest.mark.parametrize(
    ("spec", "is_leak"),
    [
        ("Add `public static long scale(final int value, final int factor, Mode mode)`.", False),
        ("It should `return value * factor + mode.base;`.", True),
    ],
)
def test_a_spec_may_quote_a_signature_and_no_body(spec, is_leak):
    added = "    public static long scale(final int value, final int factor, Mode mode) {\n        return value * factor + mode.base;\n    }\n}\n"
    project = commit(BASE, {CALC: CODE.removesuffix("}\n") + added})
    solution = leaks.Solution("0" * 40, "acme/calc", "Scale", project.before, project.after, [CALC], [], None)
    assert bool(leaks.find_leaks(spec, solution)) == is_leak


def test_notes_give_an_expected_message_and_an_added_dependency():
    fix = {
        "pom.xml": pom(JUNIT_4, "org.acme:maths:2.0"),
        CALC: CODE.replace("return -a;", 'throw new Error("Cannot negate " + a);'),
        ADD_TEST: suite("AddTest", 'String expected = "Cannot negate 3";'),
    }
    assert notes_of(BASE, fix) == [
        f"`{CALC}` uses the text `Cannot negate`",
        "`pom.xml` has the dependency `org.acme:maths:2.0`, which is installed",
    ]


@given(
    st.sampled_from(["A.java", "A.kt"]),
    st.lists(st.sampled_from(["class A", "{", "}", "(", ")", "fun f", "int x", "=", ";", "val é", "@A", "enum", "\n"])),
)
def test_any_source_gives_signatures_of_one_line(path, words):
    assert all("\n" not in each.signature for each in find_declarations(path, " ".join(words).encode()))
