"""Writes the canary for a project's own test command, in the language and style of the commit's tests."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import NamedTuple

from sandboxes.harness import Canary
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import Project

KNOWN_RUNNERS = "pytest, unittest, jest, vitest, mocha, node:test, go test, cargo, Maven, Gradle, RSpec and Minitest"
ADVICE = "Add a `canary` to `commands`: a `file` with NAME in its path, and the `content` of a test that fails."

_KNOWN_RUNNER = re.compile(
    r"\b(py\.?test|unittest|xmlrunner|nose2|tox|nox|manage\.py|jest|vitest|mocha|node\b.{0,200}--test|gotestsum|go test"
    r"|nextest|cargo\b.{0,200} test|mvnw?|gradlew?|junit-platform|rspec|rake|minitest"
    r"|(npm|pnpm|yarn) (run |-\S{1,80} ){0,20}test)\b"
)
# This sorts last, so that a runner which stops at its first failure has run the other tests by then.
_STEM = "zzNAME"


class _TestFile(NamedTuple):
    path: PurePosixPath
    content: str


def mentions_known_runner(command: str) -> bool:
    """Tells whether a test command names a runner for which a canary can be written."""
    return bool(_KNOWN_RUNNER.search(command))


def create_canary(project: Project) -> Canary | None:
    """Returns a canary test file for a project that has its own test command, or None if none can be written.

    The canary is modelled on the first existing test file in a known language, so that the same runner will find it.
    The commit's test files are tried first, and then the other files under the same top-level folders.
    """
    # A commit may change only fixtures. Then the tests beside them show how a test is written.
    folders = {PurePosixPath(path).parts[0] for path in project.tests}
    neighbours = (path for path in project.after if path.partition("/")[0] in folders)
    for path in (*project.tests, *neighbours):
        write = _WRITERS.get(PurePosixPath(path).suffix)
        canary = write(PurePosixPath(path), read_text(project.after, path)) if write else None
        if canary:
            return Canary(file=str(canary.path), content=canary.content, test="")
    return None


# Each writer takes an existing test file's path and source, and returns None if that file defines no test.


def _python_canary(path: PurePosixPath, source: str) -> _TestFile | None:
    if not re.search(r"(?m)^[ \t]*(async )?def test", source) or path.name == "conftest.py":
        return None
    if path.name.startswith("test_"):
        name = f"test_{_STEM}.py"
    elif path.name.startswith("test"):
        name = f"{path.stem}_{_STEM}.py"
    else:
        name = f"{_STEM}_{path.name}"
    # pytest and every unittest runner collect this, whatever the project calls its own classes.
    body = "class TestNAME(unittest.TestCase):\n    def test_NAME(self):\n        self.assertEqual(1, 2)\n"
    return _TestFile(path.with_name(name), f"import unittest\n\n\n{body}")


def _javascript_canary(path: PurePosixPath, source: str) -> _TestFile | None:
    if not re.search(r"(?<![\w.])(describe|it|test|suite)(\.\w+)*\s*[(`]", source):
        return None
    arguments = '("NAME", () => { throw new Error("NAME"); });'
    library = re.search(r"""(from\s*|require\()["'](vitest|node:test|@jest/globals)["']""", source)
    if not library:
        content = f'(typeof it === "function" ? it : test){arguments}'
    elif library[1].startswith("from"):
        content = f'import {{ test }} from "{library[2]}";\ntest{arguments}'
    else:
        content = f'const {{ test }} = require("{library[2]}");\ntest{arguments}'
    # A runner may know its tests by how their names start.
    prefix = re.match(r"(test|spec)[-_]|", path.name)
    name = f"{prefix[0] if prefix else ''}{_STEM}.{path.name}"
    return _TestFile(path.with_name(name), f"// @ts-nocheck\n{content}\n")


def _go_canary(path: PurePosixPath, source: str) -> _TestFile | None:
    package = re.search(r"(?m)^package \w+", source)
    if not (package and path.name.endswith("_test.go")):
        return None
    constraints = "".join(f"{line}\n\n" for line in re.findall(r"(?m)^//go:build .*", source))
    body = 'func Test_NAME(t *testing.T) {\n\tt.Error("NAME")\n}\n'
    return _TestFile(path.with_name(f"{_STEM}_test.go"), f'{constraints}{package[0]}\n\nimport "testing"\n\n{body}')


def _rust_canary(path: PurePosixPath, source: str) -> _TestFile | None:
    if not re.search(r"#\[[\w:]*test\b", source):
        return None
    # Cargo finds a new file only at the top of a package's `tests` folder.
    folder = next((parent for parent in reversed(path.parents) if parent.name in ("tests", "src")), path.parent)
    return _TestFile(folder.parent / "tests" / f"{_STEM}.rs", "#[test]\nfn NAME() {\n    assert_eq!(1, 2);\n}\n")


def _jvm_canary(path: PurePosixPath, source: str) -> _TestFile | None:
    libraries = ("org.junit.jupiter.api", "org.testng.annotations", "kotlin.test", "org.junit")
    library = next((name for name in libraries if re.search(rf"import (static )?{re.escape(name)}\.", source)), "")
    if not library or not re.search(r"@[\w.]*Test\b", source):
        return None
    package = "".join(re.findall(r"(?m)^package [\w.`]+;?", source)[:1])
    # Maven knows a test class by how its name starts or ends, and this name does both as its neighbour's does.
    name = f"TestZzNAME{path.stem}" if path.stem.startswith("Test") else f"ZzNAME{path.stem}"
    if path.suffix == ".kt":
        body = f'class {name} {{\n    @{library}.Test\n    fun NAME() {{\n        throw AssertionError("NAME")\n'
    else:
        method = 'public void NAME() {\n        throw new AssertionError("NAME");'
        body = f"public class {name} {{\n    @{library}.Test\n    {method}\n"
    return _TestFile(path.with_stem(name), f"{package}\n\n{body}    }}\n}}\n")


def _ruby_canary(path: PurePosixPath, source: str) -> _TestFile | None:
    if path.name.endswith("_spec.rb") and "minitest" not in source.lower():
        body = 'RSpec.describe "NAME" do\n  it "NAME" do\n    expect(1).to eq(2)\n  end\nend\n'
        return _TestFile(path.with_name(f"{_STEM}_spec.rb"), body)
    if not re.search(r"(?m)^[ \t]*(def test_|(test|it) [\"'])", source):
        return None
    if "Test::Unit" in source:
        library, parent = "test/unit", "Test::Unit::TestCase"
    else:
        library, parent = "minitest/autorun", "Minitest::Test"
    body = f'require "{library}"\n\nclass TestNAME < {parent}\n  def test_NAME\n    assert_equal 1, 2\n  end\nend\n'
    name = f"test_{_STEM}.rb" if path.name.startswith("test_") else f"{_STEM}_{path.name}"
    return _TestFile(path.with_name(name), body)


_WRITERS: dict[str, Callable[[PurePosixPath, str], _TestFile | None]] = {
    ".py": _python_canary,
    **dict.fromkeys((".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx"), _javascript_canary),
    ".go": _go_canary,
    ".rs": _rust_canary,
    **dict.fromkeys((".java", ".kt"), _jvm_canary),
    ".rb": _ruby_canary,
}
