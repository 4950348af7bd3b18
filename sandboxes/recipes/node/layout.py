"""Where a Node project keeps its tests, its code and its runner's settings."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from sandboxes.harness import literal_patterns, path_matcher
from sandboxes.recipes.project_files import DATA_FOLDERS, dict_at, read_text, tests_using_fixture
from sandboxes.recipes.protocol import FileKind

_SCRIPT = re.compile(r"(?<!\.d)\.[cm]?[jt]sx?$")
_NAMED_AS_TESTS = ("*.test.*", "*.spec.*", "*.test-d.*")
# Code has such names too, so these are protected only where they define a test.
_MAY_BE_TESTS = ("*_test.*s", "*-test.*s", "test.*s")
_SNAPSHOTS = ("tap-snapshots/", "test.*s.snap", "test.*s.md")
_TESTS = (
    *(*_NAMED_AS_TESTS, *_SNAPSHOTS, *DATA_FOLDERS),
    *("test/", "tests/", "/spec/", "__tests__/", "__mocks__/", "__fixtures__/"),
)
_CODE = ("*.js", "*.cjs", "*.mjs", "*.jsx", "*.ts", "*.cts", "*.mts", "*.tsx", "*.vue", "*.svelte")
_OTHER = (
    *("/example/", "/examples/", "/website/", "bench/", "benchmark/", "benchmarks/", "/scripts/", "/.*"),
    "node_modules/",
)
# Inside src/ or lib/, these are code.
_OTHER_OUTSIDE_SOURCE = ("doc/", "docs/", "*.config.*")
_SETTINGS_FILES = (
    *("jest.config.*", "*jest*.config.*", "vitest.*", "vite.config.*", ".mocharc*", "mocha.opts"),
    *("babel.config.*", ".babelrc*", ".swcrc", "tsconfig*.json", "ava.config.*", ".taprc"),
)
# Files that change what the runner or Node loads.
_RUNNER_FILES = ("node_modules", ".npmrc", ".pnp.*", "jest.setup.*", "setupTests.*")
# A setting that names files to load, such as `setupFiles` or `require`.
_LOADING_SETTING = re.compile(
    r"""(?is)\b(?:\w{0,40}setup\w{0,40}|require|file|node-arg|nodeArguments|testEnvironment|runner)['"]?\s*:\s*(\[[^\]]{0,5000}\]|[^\n,]+)"""
)
_HELPER_FOLDERS = ("fixtures/", "__fixtures__/", "__mocks__/", "helpers/", "support/", "tap-snapshots/")
_DEFINES_A_TEST = re.compile(r"(?m)(?<![\w.])(?:describe|it|test|suite)(?:\.\w+)*\s*[(`]")
# A file for tap may hold only assertions, and one for AVA may give `test` any name.
_IMPORTS_A_RUNNER = re.compile(r"""(?:from |require\()["'](?:tap|ava)["']""")


@lru_cache(maxsize=2**16)
def classify(path: str) -> FileKind:
    """Returns the kind of a file in a Node project. Docs, examples and tools' settings are neither test nor code."""
    above_source, *in_source = re.split(r"(?:^|/)(?:src|lib)/", path)
    path_outside_source = f"{above_source or 'src'}/file" if in_source else path
    if path_matcher(_OTHER)(path) or path_matcher(_OTHER_OUTSIDE_SOURCE)(path_outside_source):
        return FileKind.OTHER
    if path_matcher(_TESTS + _MAY_BE_TESTS)(path):
        return FileKind.TEST
    return FileKind.CODE if path_matcher(_CODE)(path) else FileKind.OTHER


def protected_patterns(files: Mapping[str, bytes], folder: str, arguments: Iterable[str]) -> tuple[str, ...]:
    """Returns .gitignore patterns for the files of a Node project that a patch may not change.

    These are the tests, the test runner's settings, and the files named by those settings or by the runner's
    command-line `arguments`. `folder` is the folder in which the runner starts.
    """
    paths = {posixpath.normpath(folder + argument.rpartition("=")[2]) for argument in arguments}
    paths.update(_loaded_by_settings(files, folder))
    paths |= {f"{path}.{suffix}" for path in paths for suffix in ("js", "cjs", "mjs", "ts")}
    paths.update(filter(path_matcher(_MAY_BE_TESTS), test_modules(files)))
    return (*_TESTS, *_SETTINGS_FILES, *_RUNNER_FILES, *literal_patterns(sorted(paths.intersection(files))))


def _loaded_by_settings(files: Mapping[str, bytes], folder: str) -> Iterator[str]:
    """Yields the paths of files that a test runner's settings may load, such as jest's `setupFiles`.

    Each name in the settings is yielded twice: resolved from the project's root, and from the settings file's
    folder. The files need not exist.
    """
    for path in [*filter(path_matcher(_SETTINGS_FILES), files), f"{folder}package.json"]:
        if path.endswith("package.json"):
            manifest = read_manifest(files, path)
            settings = json.dumps([manifest.get(name) for name in ("jest", "mocha", "ava", "tap")])
        else:
            settings = read_text(files, path)
        for value in _LOADING_SETTING.findall(settings):
            for name in re.findall(r"[\w.@/-]+", value.replace("<rootDir>/", "")):
                yield posixpath.normpath(name)
                yield posixpath.normpath(posixpath.join(posixpath.dirname(path), name))


def test_modules(files: Mapping[str, bytes]) -> list[str]:
    """Returns the files that a runner can run as tests, which leaves out fixtures, helpers and type tests."""
    # A file that a script hands to the runner may leave defining its tests to a helper.
    commands = " ".join(map(str, dict_at(read_manifest(files), "scripts").values()))
    named_in_scripts = {word for command in re.findall(r"--test [^&|;]*", commands) for word in command.split()}
    has_test_name = path_matcher(_NAMED_AS_TESTS)
    is_helper = path_matcher(_HELPER_FOLDERS)

    def is_test_module(path: str) -> bool:
        if not _SCRIPT.search(path) or classify(path) != FileKind.TEST or ".test-d." in path:
            return False
        if has_test_name(path) or path in named_in_scripts:
            return True
        return not is_helper(path) and any(
            each.search(read_text(files, path)) for each in (_DEFINES_A_TEST, _IMPORTS_A_RUNNER)
        )

    return list(filter(is_test_module, files))


def tests_for(files: Mapping[str, bytes], paths: Sequence[str]) -> list[str]:
    """Returns the test modules that are related to any of these paths.

    A test module is related if it is one of the paths, owns a snapshot file among them, is named after a code file
    among them, or mentions a fixture among them.
    """
    modules = test_modules(files)
    related = set(modules).intersection(paths)
    for path in map(PurePosixPath, set(paths) - related):
        if path.suffix == ".snap":
            related.update({str(path.parent.parent / path.stem)}.intersection(modules))
        elif path.parts[0] == "tap-snapshots":
            related.update({"/".join(path.parts[1:]).removesuffix(".test.cjs")}.intersection(modules))
        elif classify(str(path)) == FileKind.CODE:
            stem = path.name.partition(".")[0]
            subject = path.parent.name if stem == "index" else stem
            related.update(module for module in modules if subject in PurePosixPath(module).name.split("."))
        elif ".test-d." not in path.name:
            related.update(tests_using_fixture(files, modules, path))
    return sorted(related)


def all_manifests(files: Mapping[str, bytes]) -> list[str]:
    """Returns the path of every package.json outside node_modules."""
    return [path for path in files if path.rpartition("/")[2] == "package.json" and "node_modules/" not in path]


def read_manifest(files: Mapping[str, bytes], path: str = "package.json") -> dict[str, Any]:
    """Returns a parsed package.json, or an empty dict if it is missing or malformed."""
    try:
        return dict_at(json.loads(read_text(files, path)))
    except (ValueError, RecursionError):
        return {}
