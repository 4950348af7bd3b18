"""Where a Python project keeps its tests, its code and its runner's settings."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from sandboxes.harness import literal_patterns, path_matcher
from sandboxes.recipes.project_files import DATA_FOLDERS, read_text, readers
from sandboxes.recipes.protocol import FileKind, Project

TEST_MODULES = ("test_*.py", "*_test.py", "*_tests.py", "tests.py")
_TEST_FOLDERS = ("tests/", "test/", "/testing/", "*_tests/", *DATA_FOLDERS)
TESTS = (*TEST_MODULES, "conftest.py", "/test.py", *_TEST_FOLDERS)
COMPILED = ("*.c", "*.h", "*.cc", "*.cpp", "*.hpp", "*.pyx", "*.pxd", "*.pxi")
_CODE = ("*.py", "*.pyi", *COMPILED)
_NEITHER = (
    *("/doc/", "/docs/", "/example/", "/examples/", "/benchmarks/", "/changelog.d/", "/changes/", "/news/"),
    *("/.*/", "/ci/", "/noxfile.py"),
)
# In the order in which pytest looks for them, each with the section that makes it count.
_SETTINGS = {
    "pytest.toml": "",
    ".pytest.toml": "",
    "pytest.ini": "",
    ".pytest.ini": "",
    "pyproject.toml": r"\[tool\.pytest",
    "tox.ini": r"\[pytest\]",
    "setup.cfg": r"\[tool:pytest\]",
}
_STEERING = (
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "/tox.ini", "/.fullbench*"),
    *("sitecustomize*", "usercustomize*", "*.pth", "*.pyc", "__pycache__", "*.dist-info", "*.egg-info"),
)
_IMPORT = re.compile(r"""(?m)(?:^[ \t]*(?:import|from)\s+|importorskip\(\s*["'])(\w+)""")
_DEFINES_A_TEST = re.compile(
    r"(?m)^[ \t]*(async )?def test|^[ \t]*(import|from) (pytest|unittest|django\.test)\b|TestCase"
)
_RUNNER_MODULES = ("pytest", "_pytest", "pluggy", "iniconfig", "unittest", "py")


@lru_cache(maxsize=2**16)
def classify(path: str) -> FileKind:
    if path_matcher(_NEITHER)(path):
        return "other"
    if path_matcher(TESTS)(path):
        return "test"
    return "code" if path_matcher(_CODE)(path) else "other"


def protected(project: Project) -> tuple[str, ...]:
    # A module may shadow the runner's only if the project is that module.
    own = {re.split(r"[./]", path.removeprefix("src/"))[0] for path in project.before}
    foreign = [name for name in _RUNNER_MODULES if name not in own]
    shadows = [f"{root}/{name}{end}" for name in foreign for root in ("", "/src") for end in ("", ".py", ".*so")]
    # Such as t_test.py in a statistics package.
    named = [
        path for path in project.after if path_matcher(TEST_MODULES)(path) and not path_matcher(_TEST_FOLDERS)(path)
    ]
    code = [path for path in named if not _DEFINES_A_TEST.search(read_text(project.after, path))]
    return (*TESTS, *(f"!{pattern}" for pattern in literal_patterns(code)), *_STEERING, *shadows)


def settings_copy(files: Mapping[str, bytes]) -> tuple[str, bytes]:
    """The name and content of the copy of pytest's settings that the verifier uses."""
    for name, section in _SETTINGS.items():
        if name in files and re.search(f"(?m)^\\s*{section}", read_text(files, name)):
            if name.endswith("pytest.toml"):
                # Under any other name, pytest looks for its table where pyproject.toml has it.
                return ".fullbench.toml", re.sub(rb"(?m)^[ \t]*\[pytest\]", b"[tool.pytest]", files[name])
            return f".fullbench{PurePosixPath(name).suffix}", files[name]
    return ".fullbench.ini", b"[pytest]\n"


def pytest_plugins(files: Mapping[str, bytes]) -> list[str]:
    """The modules that the project itself registers with pytest."""
    declared = "\n".join(read_text(files, name) for name in ("pyproject.toml", "setup.cfg", "setup.py"))
    sections = re.findall(r"(?s)pytest11\W*(.*?)(?=\n\[|[\]}]|\Z)", declared)
    return [module for section in sections for module in re.findall(r"""=\s*["']?([\w.:]+)""", section)]


def tests_for(files: Mapping[str, bytes], paths: Sequence[str]) -> list[str]:
    modules = [path for path in files if path.endswith(".py") and classify(path) == "test" and _has_tests(files, path)]
    found = set(modules).intersection(paths)
    for path in map(PurePosixPath, set(paths) - found):
        stem = path.parent.name if path.stem == "__init__" else path.stem
        if classify(str(path)) == "code":
            named = re.compile(rf"(^|[/_]){re.escape(stem.strip('_'))}[/_.]")
            found.update(filter(named.search, modules))
        elif path.name == "conftest.py":
            found.update(module for module in modules if PurePosixPath(module).is_relative_to(path.parent))
        else:
            found.update(readers(files, modules, path))
    return sorted(found)


def imported_by_tests(project: Project) -> set[str]:
    """The top-level modules that the change's tests, and the conftest.py files above them, may import."""
    paths = {path for path in project.tests if path.endswith(".py")}
    paths |= {str(folder / "conftest.py") for path in project.tests for folder in PurePosixPath(path).parents}
    return {name for path in paths for name in _IMPORT.findall(read_text(project.after, path))}


def _has_tests(files: Mapping[str, bytes], path: str) -> bool:
    if path_matcher(TEST_MODULES)(path):
        return True
    return not path.endswith("conftest.py") and bool(re.search(r"(?m)^[ \t]*(async )?def test", read_text(files, path)))
