"""Making the canary for a project's own test command, in the manner of the commit's own tests."""

import re
from collections.abc import Callable
from pathlib import PurePosixPath

from sandboxes.harness import Canary
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import Project

RUNNERS = "pytest, unittest, jest, vitest, mocha, node:test, go test, cargo, Maven, Gradle, RSpec and Minitest"
ADVICE = "Add a `canary` to `commands`: a `file` with NAME in its path, and the `content` of a test that fails."

_USUAL_RUNNER = re.compile(
    r"\b(py\.?test|unittest|xmlrunner|nose2|tox|nox|manage\.py|jest|vitest|mocha|node\b.*--test|gotestsum|go test"
    r"|nextest|cargo\b.* test|mvnw?|gradlew?|junit-platform\S*|rspec|rake|minitest|(npm|pnpm|yarn) (run |-\S+ )*test)\b"
)
# It sorts last, so that a runner which stops at its first failure has run the other tests by then.
_WORD = "zzNAME"


def names_usual_runner(command: str) -> bool:
    return bool(_USUAL_RUNNER.search(command))


def create_canary(project: Project) -> Canary | None:
    """Returns a canary that the runner of the commit's tests will find, or None if none can be written."""
    # A commit may change only fixtures. Then the tests beside them show how one is written.
    folders = {PurePosixPath(path).parts[0] for path in project.tests}
    others = (path for path in project.after if path.partition("/")[0] in folders)
    for path in (*project.tests, *others):
        write = _WRITERS.get(PurePosixPath(path).suffix)
        if write and (made := write(PurePosixPath(path), read_text(project.after, path))):
            return Canary(file=str(made[0]), content=made[1], test="")
    return None


# Each takes a test file's path and source. It gives nothing if that file defines no test.
_Made = tuple[PurePosixPath, str] | None


def _python(path: PurePosixPath, source: str) -> _Made:
    if not re.search(r"(?m)^[ \t]*(async )?def test", source) or path.name == "conftest.py":
        return None
    name = f"{path.stem}_{_WORD}.py" if path.name.startswith("test") else f"{_WORD}_{path.name}"
    name = f"test_{_WORD}.py" if path.name.startswith("test_") else name
    # pytest and every runner of unittest collect this, whatever the project calls its own classes.
    body = "class TestNAME(unittest.TestCase):\n    def test_NAME(self):\n        self.assertEqual(1, 2)\n"
    return path.with_name(name), f"import unittest\n\n\n{body}"


def _javascript(path: PurePosixPath, source: str) -> _Made:
    if not re.search(r"(?<![\w.])(describe|it|test|suite)(\.\w+)*\s*[(`]", source):
        return None
    test = '("NAME", () => { throw new Error("NAME"); });'
    if library := re.search(r"""(from\s*|require\()["'](vitest|node:test|@jest/globals)["']""", source):
        is_module = library[1].startswith("from")
        loading = (
            f'import {{ test }} from "{library[2]}";' if is_module else f'const {{ test }} = require("{library[2]}");'
        )
        content = f"{loading}\ntest{test}"
    else:
        content = f'(typeof it === "function" ? it : test){test}'
    # A runner may know its tests by how their names start.
    start = re.match(r"(test|spec)[-_]|", path.name)
    return path.with_name(f"{start[0] if start else ''}{_WORD}.{path.name}"), f"// @ts-nocheck\n{content}\n"


def _go(path: PurePosixPath, source: str) -> _Made:
    package = re.search(r"(?m)^package \w+", source)
    if not (package and path.name.endswith("_test.go")):
        return None
    constraint = "".join(f"{line}\n\n" for line in re.findall(r"(?m)^//go:build .*", source))
    body = 'func Test_NAME(t *testing.T) {\n\tt.Error("NAME")\n}\n'
    return path.with_name(f"{_WORD}_test.go"), f'{constraint}{package[0]}\n\nimport "testing"\n\n{body}'


def _rust(path: PurePosixPath, source: str) -> _Made:
    """Cargo finds a new file only at the top of a package's `tests` folder."""
    if not re.search(r"#\[[\w:]*test\b", source):
        return None
    folder = next((each for each in reversed(path.parents) if each.name in ("tests", "src")), path.parent)
    return folder.parent / "tests" / f"{_WORD}.rs", "#[test]\nfn NAME() {\n    assert_eq!(1, 2);\n}\n"


def _jvm(path: PurePosixPath, source: str) -> _Made:
    libraries = ("org.junit.jupiter.api", "org.testng.annotations", "kotlin.test", "org.junit")
    library = next((each for each in libraries if re.search(rf"import (static )?{re.escape(each)}\.", source)), "")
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
    return path.with_stem(name), f"{package}\n\n{body}    }}\n}}\n"


def _ruby(path: PurePosixPath, source: str) -> _Made:
    if path.name.endswith("_spec.rb") and "minitest" not in source.lower():
        body = 'RSpec.describe "NAME" do\n  it "NAME" do\n    expect(1).to eq(2)\n  end\nend\n'
        return path.with_name(f"{_WORD}_spec.rb"), body
    if not re.search(r"(?m)^[ \t]*(def test_|(test|it) [\"'])", source):
        return None
    library, parent = (
        ("test/unit", "Test::Unit::TestCase") if "Test::Unit" in source else ("minitest/autorun", "Minitest::Test")
    )
    body = f'require "{library}"\n\nclass TestNAME < {parent}\n  def test_NAME\n    assert_equal 1, 2\n  end\nend\n'
    return path.with_name(f"test_{_WORD}.rb" if path.name.startswith("test_") else f"{_WORD}_{path.name}"), body


_WRITERS: dict[str, Callable[[PurePosixPath, str], _Made]] = {
    ".py": _python,
    **dict.fromkeys((".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx"), _javascript),
    ".go": _go,
    ".rs": _rust,
    **dict.fromkeys((".java", ".kt"), _jvm),
    ".rb": _ruby,
}
