"""Writes a test that must fail for each module, with the framework and the assertions of that module's tests."""

import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from sandboxes.recipes.java.runtime.sources import Source

# The packages of the test frameworks, their launchers and the assertion libraries.
LIBRARY_FOLDERS = (
    *("org/junit", "junit/framework", "org/testng", "org/opentest4j", "org/assertj", "org/hamcrest", "org/mockito"),
    *("com/google/common/truth", "kotlin/test", "io/kotest", "org/apache/maven/surefire"),
    *("org/gradle/api/internal", "org/gradle/internal", "org/gradle/process"),
)
# Where product code is compiled to: target/classes/ in Maven, and build/classes/kotlin/main/ or the like in Gradle.
_MAIN_CLASSES = r"(?:(?<!/build)/classes/|/classes/\w+/(?:\w+/)?main/)"

# Each framework's annotation, by a pattern that finds its use. A module that mixes them runs the first for certain.
_ANNOTATIONS = {
    r"\borg\.junit\.jupiter\.": "org.junit.jupiter.api.Test",
    r"\borg\.testng\.annotations\.": "org.testng.annotations.Test",
    r"\bkotlin\.test\.(?:Test\b|\*)": "kotlin.test.Test",
    r"\borg\.junit\.(?:Test\b|\*|runner)": "org.junit.Test",
}
_JUNIT_CHECKS = ('assertEquals("a", "b")', "assertEquals(1L, 2L)", "assertTrue(false)")
# Calls that must each throw an AssertionError, by the class that has them. They are valid Java and Kotlin.
_FALSE_ASSERTIONS = {
    "org.junit.jupiter.api.Assertions": (*_JUNIT_CHECKS, "assertEquals(1, 2)"),
    "org.junit.Assert": _JUNIT_CHECKS,
    "junit.framework.TestCase": _JUNIT_CHECKS,
    "org.testng.Assert": (*_JUNIT_CHECKS, "assertEquals(1, 2)"),
    "org.assertj.core.api.Assertions": ('assertThat("a").isEqualTo("b")', "assertThat(1).isEqualTo(2)"),
    "com.google.common.truth.Truth": ('assertThat("a").isEqualTo("b")',),
    "org.hamcrest.MatcherAssert": ('assertThat("a", false)',),
    "kotlin.test": ("assertEquals(1, 2)", "assertTrue(false)"),
}
_JAVA = """{package}
public class {name}{parent} {{
    {annotation}
    public void testMustFail() {{
{checks}        throw new AssertionError("{word}");
    }}
}}
"""
_KOTLIN = """{package}
class {name}{parent} {{
    {annotation}
    fun testMustFail() {{
{checks}        throw AssertionError("{word}")
    }}
}}
"""


def write_canary(word: str, tests: Sequence[Source]) -> Source:
    """Writes a canary beside a module's selected test files, and returns it. It passes if a false assertion does.

    Its class's name sorts after theirs, so that it runs once they have loaded the project's code.
    """
    neighbour = max(tests, key=lambda source: source.classes[0])
    is_kotlin = neighbour.path.suffix == ".kt"
    code = "\n".join(source.code for source in tests)
    annotation = _annotation(code, is_kotlin)
    if not annotation and "junit.framework" not in code:
        # The tests inherit their methods, so other files in their source folder show which framework runs them.
        folder = neighbour.path.parents[len(neighbour.package.split(".")) if neighbour.package else 0]
        code = "\n".join(Source(path).code for path in folder.rglob(f"*{neighbour.path.suffix}"))
        annotation = _annotation(code, is_kotlin)
    junit_3_parent = " : junit.framework.TestCase()" if is_kotlin else " extends junit.framework.TestCase"
    caught = "error: AssertionError" if is_kotlin else "AssertionError error"
    calls = [
        f"{library}.{call}"
        for library, calls in _FALSE_ASSERTIONS.items()
        if library in code and (is_kotlin or library != "kotlin.test")
        for call in calls
    ]
    package = ".".join(f"`{part}`" for part in neighbour.package.split(".")) if is_kotlin else neighbour.package
    name = f"zz{word}Test"
    text = (_KOTLIN if is_kotlin else _JAVA).format(
        package=f"package {package};" if neighbour.package else "",
        name=name,
        parent="" if annotation else junit_3_parent,
        annotation=f"@{annotation}" if annotation else "",
        checks="".join(f"        try {{ {call}; return; }} catch ({caught}) {{ }}\n" for call in calls),
        word=word,
    )
    path = neighbour.path.with_stem(name)
    path.write_text(text, encoding="utf-8")
    return Source(path)


def find_replaced_library(root: Path, own_folders: Collection[str]) -> str:
    """Returns a folder of compiled classes that take the place of a test library's, or an empty string.

    The project's classes come before its dependencies on the class path. `own_folders` are the LIBRARY_FOLDERS in
    which upstream has code too.
    """
    foreign = "|".join(folder for folder in LIBRARY_FOLDERS if folder not in own_folders) or "(?!)"
    pattern = re.compile(rf"{_MAIN_CLASSES}(?:META-INF/versions/\d+/)?(?:{foreign})$")
    return next((parent for parent, _, _ in os.walk(root) if pattern.search(parent)), "")


def _annotation(code: str, is_kotlin: bool) -> str:
    found = (name for pattern, name in _ANNOTATIONS.items() if re.search(pattern, code))
    return next((name for name in found if is_kotlin or not name.startswith("kotlin")), "")
