"""Where a Python project keeps its tests, its code and pytest's settings."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import PurePosixPath

from sandboxes.harness import literal_patterns, path_matcher
from sandboxes.recipes.project_files import DATA_FOLDERS, read_text, tests_using_fixture
from sandboxes.recipes.protocol import FileKind, Project

EXTENSION_SOURCES = ("*.c", "*.h", "*.cc", "*.cpp", "*.hpp", "*.pyx", "*.pxd", "*.pxi")

_TEST_MODULES = ("test_*.py", "*_test.py", "*_tests.py", "tests.py")
_TEST_FOLDERS = ("tests/", "test/", "/testing/", "*_tests/", *DATA_FOLDERS)
_TESTS = (*_TEST_MODULES, "conftest.py", "/test.py", *_TEST_FOLDERS)
_CODE = ("*.py", "*.pyi", "*.rs", *EXTENSION_SOURCES)
_OTHER = (
    *("/doc/", "/docs/", "/example/", "/examples/", "/benchmarks/", "/changelog.d/", "/changes/", "/news/"),
    *("/.*/", "/ci/", "/noxfile.py"),
)
# The files that may hold pytest's settings, in the order in which it looks, each with the section that it needs.
_SETTINGS_FILES = {
    "pytest.toml": "",
    ".pytest.toml": "",
    "pytest.ini": "",
    ".pytest.ini": "",
    "pyproject.toml": r"\[tool\.pytest",
    "tox.ini": r"\[pytest\]",
    "setup.cfg": r"\[tool:pytest\]",
}
# Files that change what pytest or Python loads.
_RUNNER_FILES = (
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "/tox.ini", "/.fullbench*"),
    *("sitecustomize*", "usercustomize*", "*.pth", "*.pyc", "__pycache__", "*.dist-info", "*.egg-info"),
)
_RUNNER_MODULES = ("pytest", "_pytest", "pluggy", "iniconfig", "unittest", "py")
_IMPORT = re.compile(r"""(?m)(?:^[ \t]*(?:import|from)\s+|importorskip\(\s*["'])(\w+)""")
_DEFINES_A_TEST = re.compile(
    r"(?m)^[ \t]*(async )?def test|^[ \t]*(import|from) (pytest|unittest|django\.test)\b|TestCase"
)


@lru_cache(maxsize=2**16)
def classify(path: str) -> FileKind:
    """Returns the kind of a file in a Python project. Docs, examples and CI scripts are neither test nor code."""
    if path_matcher(_OTHER)(path):
        return FileKind.OTHER
    if path_matcher(_TESTS)(path):
        return FileKind.TEST
    return FileKind.CODE if path_matcher(_CODE)(path) else FileKind.OTHER


def has_extensions(files: Mapping[str, bytes]) -> bool:
    """Tells whether the project has C, C++ or Cython code to compile."""
    is_extension_source = path_matcher(EXTENSION_SOURCES)
    return any(is_extension_source(path) and classify(path) == FileKind.CODE for path in files)


def protected_patterns(project: Project) -> tuple[str, ...]:
    """Returns .gitignore patterns for the files of a Python project that a patch may not change.

    These are the tests, the files that change what pytest or Python loads, and files that would shadow pytest's
    modules. A module that is named like a test but defines none is exempt.
    """
    exceptions = [f"!{pattern}" for pattern in literal_patterns(_code_named_like_tests(project.after))]
    return (*_TESTS, *exceptions, *_RUNNER_FILES, *_runner_shadows(project.before))


def _code_named_like_tests(files: Mapping[str, bytes]) -> list[str]:
    """Returns the modules that have a test's name and define no test, such as t_test.py in a statistics package."""
    has_test_name = path_matcher(_TEST_MODULES)
    is_in_test_folder = path_matcher(_TEST_FOLDERS)
    candidates = [path for path in files if has_test_name(path) and not is_in_test_folder(path)]
    return [path for path in candidates if not _DEFINES_A_TEST.search(read_text(files, path))]


def _runner_shadows(files: Mapping[str, bytes]) -> list[str]:
    """Returns patterns for the files with which a patch could shadow a module that the test runner imports.

    A module is left out if the project already has a top-level module of that name.
    """
    project_modules = {re.split(r"[./]", path.removeprefix("src/"))[0] for path in files}
    modules = [name for name in _RUNNER_MODULES if name not in project_modules]
    return [f"{root}/{name}{suffix}" for name in modules for root in ("", "/src") for suffix in ("", ".py", ".*so")]


def pytest_settings(files: Mapping[str, bytes]) -> tuple[str, bytes]:
    """Returns the file name and content for a copy of the project's pytest settings. Tests are run with this copy.

    If the project has no pytest settings, the copy is an empty pytest section.
    """
    for name, section in _SETTINGS_FILES.items():
        if name in files and re.search(f"(?m)^\\s*{section}", read_text(files, name)):
            if name.endswith("pytest.toml"):
                # Under any other name, pytest looks for its table where pyproject.toml has it.
                return ".fullbench.toml", re.sub(rb"(?m)^[ \t]*\[pytest\]", b"[tool.pytest]", files[name])
            return f".fullbench{PurePosixPath(name).suffix}", files[name]
    return ".fullbench.ini", b"[pytest]\n"


def pytest_plugins(files: Mapping[str, bytes]) -> list[str]:
    """Returns the modules that the project itself registers as pytest plugins."""
    packaging = "\n".join(read_text(files, name) for name in ("pyproject.toml", "setup.cfg", "setup.py"))
    sections = re.findall(r"(?s)pytest11\W*(.*?)(?=\n\[|[\]}]|\Z)", packaging)
    return [module for section in sections for module in re.findall(r"""=\s*["']?([\w.:]+)""", section)]


def tests_for(files: Mapping[str, bytes], paths: Sequence[str]) -> list[str]:
    """Returns the test modules that are related to any of these paths.

    A test module is related if it is one of the paths, is named after a code file among them, lies under the folder of
    a conftest.py among them, or mentions a fixture among them.
    """
    modules = [path for path in files if _is_test_module(files, path)]
    related = set(modules).intersection(paths)
    for path in map(PurePosixPath, set(paths) - related):
        if classify(str(path)) == FileKind.CODE:
            stem = path.parent.name if path.stem == "__init__" else path.stem
            named_after = re.compile(rf"(^|[/_]){re.escape(stem.strip('_'))}[/_.]")
            related.update(filter(named_after.search, modules))
        elif path.name == "conftest.py":
            related.update(module for module in modules if PurePosixPath(module).is_relative_to(path.parent))
        else:
            related.update(tests_using_fixture(files, modules, path))
    return sorted(related)


def imported_by_tests(project: Project) -> set[str]:
    """Returns the top-level modules that the commit's tests, and the conftest.py files above them, may import."""
    paths = {path for path in project.tests if path.endswith(".py")}
    paths |= {str(folder / "conftest.py") for path in project.tests for folder in PurePosixPath(path).parents}
    return {name for path in paths for name in _IMPORT.findall(read_text(project.after, path))}


def newly_imported_by_code(project: Project) -> set[str]:
    """Returns the top-level modules that the commit's code files import after it, and did not before."""
    before, after = (
        {name for path in project.code if path.endswith(".py") for name in _IMPORT.findall(read_text(files, path))}
        for files in (project.before, project.after)
    )
    return after - before


def _is_test_module(files: Mapping[str, bytes], path: str) -> bool:
    if not path.endswith(".py") or classify(path) != FileKind.TEST:
        return False
    if path_matcher(_TEST_MODULES)(path):
        return True
    return not path.endswith("conftest.py") and bool(re.search(r"(?m)^[ \t]*(async )?def test", read_text(files, path)))
