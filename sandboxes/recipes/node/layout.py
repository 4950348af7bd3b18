"""Where a Node project keeps its tests, its code and its runner's settings."""

import json
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from sandboxes.harness import literal_patterns, path_matcher
from sandboxes.recipes.project_files import DATA_FOLDERS, dict_at, read_text, readers
from sandboxes.recipes.protocol import FileKind

SCRIPT = re.compile(r"(?<!\.d)\.[cm]?[jt]sx?$")
_NAMED_AS_TESTS = ("*.test.*", "*.spec.*", "*.test-d.*")
# Code has such names too, so these are tests only where they define one.
_MAY_BE_TESTS = ("*_test.*s", "*-test.*s", "test.*s")
_TESTS = (*_NAMED_AS_TESTS, "test/", "tests/", "/spec/", "__tests__/", "__mocks__/", "__fixtures__/", *DATA_FOLDERS)
_CODE = ("*.js", "*.cjs", "*.mjs", "*.jsx", "*.ts", "*.cts", "*.mts", "*.tsx", "*.vue", "*.svelte")
_NEITHER = (
    *("/example/", "/examples/", "/website/", "bench/", "benchmark/", "benchmarks/", "/scripts/", "/.*"),
    "node_modules/",
)
_NEITHER_BESIDE_SOURCE = ("doc/", "docs/", "*.config.*")
_SETTINGS = (
    *("jest.config.*", "*jest*.config.*", "vitest.*", "vite.config.*", ".mocharc*", "mocha.opts"),
    *("babel.config.*", ".babelrc*", ".swcrc", "tsconfig*.json"),
)
_STEERING = ("node_modules", ".npmrc", ".pnp.*", "jest.setup.*", "setupTests.*")
_LOADED = re.compile(
    r"""(?is)\b(?:\w{0,40}setup\w{0,40}|require|file|testEnvironment|runner)['"]?\s*:\s*(\[[^\]]{0,5000}\]|[^\n,]+)"""
)
_HELPERS = ("fixtures/", "__fixtures__/", "__mocks__/", "helpers/", "support/")
_DEFINES_A_TEST = re.compile(r"(?m)(?<![\w.])(?:describe|it|test|suite)(?:\.\w+)*\s*[(`]")


@lru_cache(maxsize=2**16)
def classify(path: str) -> FileKind:
    above_source = re.split(r"(?:^|/)(?:src|lib)/", path)
    outer = path if len(above_source) == 1 else f"{above_source[0] or 'src'}/file"
    if path_matcher(_NEITHER)(path) or path_matcher(_NEITHER_BESIDE_SOURCE)(outer):
        return "other"
    if path_matcher(_TESTS + _MAY_BE_TESTS)(path):
        return "test"
    return "code" if path_matcher(_CODE)(path) else "other"


def protected_patterns(files: Mapping[str, bytes], folder: str, arguments: Iterable[str]) -> tuple[str, ...]:
    """Beside the usual names, the files that the runner's command line and settings load."""
    named = {posixpath.normpath(folder + argument.rpartition("=")[2]) for argument in arguments}
    for path in [*filter(path_matcher(_SETTINGS), files), f"{folder}package.json"]:
        content = read_text(files, path)
        if path.endswith("package.json"):
            content = json.dumps([manifest(files, path).get(runner) for runner in ("jest", "mocha")])
        for loaded in _LOADED.findall(content):
            for name in re.findall(r"[\w.@/-]+", loaded.replace("<rootDir>/", "")):
                named |= {posixpath.normpath(posixpath.join(root, name)) for root in ("", posixpath.dirname(path))}
    named |= {f"{name}.{ending}" for name in named for ending in ("js", "cjs", "mjs", "ts")}
    named |= set(filter(path_matcher(_MAY_BE_TESTS), test_modules(files)))
    return (*_TESTS, *_SETTINGS, *_STEERING, *literal_patterns(sorted(named.intersection(files))))


def test_modules(files: Mapping[str, bytes]) -> list[str]:
    scripts = [path for path in files if SCRIPT.search(path) and classify(path) == "test" and ".test-d." not in path]
    # One that a script hands to the runner may leave defining its tests to a helper.
    handed = " ".join(map(str, dict_at(manifest(files), "scripts").values()))
    entries = {word for command in re.findall(r"--test [^&|;]*", handed) for word in command.split()}
    is_named, is_helper = path_matcher(_NAMED_AS_TESTS), path_matcher(_HELPERS)
    return [
        path
        for path in scripts
        if is_named(path) or path in entries or (not is_helper(path) and _DEFINES_A_TEST.search(read_text(files, path)))
    ]


def tests_for(files: Mapping[str, bytes], paths: Sequence[str]) -> list[str]:
    modules = test_modules(files)
    found = set(modules).intersection(paths)
    for path in map(PurePosixPath, set(paths) - found):
        stem = path.name.partition(".")[0]
        if path.suffix == ".snap":
            found.update({str(path.parent.parent / path.stem)}.intersection(modules))
        elif classify(str(path)) == "code":
            stem = path.parent.name if stem == "index" else stem
            found.update(module for module in modules if stem in PurePosixPath(module).name.split("."))
        elif ".test-d." not in path.name:
            found.update(readers(files, modules, path))
    return sorted(found)


def all_manifests(files: Mapping[str, bytes]) -> list[str]:
    return [path for path in files if path.rpartition("/")[2] == "package.json" and "node_modules/" not in path]


def manifest(files: Mapping[str, bytes], path: str = "package.json") -> dict[str, Any]:
    try:
        content = json.loads(read_text(files, path))
    except (ValueError, RecursionError):
        return {}
    return content if isinstance(content, dict) else {}
