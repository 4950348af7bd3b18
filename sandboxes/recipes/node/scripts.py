"""Works out from a project's package scripts how it is tested. The scripts are read, and never run."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, takewhile
from typing import Any, Literal

from fullbench.util.values import Value
from sandboxes.harness import path_matcher
from sandboxes.recipes.node import dependencies, layout
from sandboxes.recipes.project_files import dict_at, read_text
from sandboxes.recipes.protocol import FileKind

RunnerName = Literal["jest", "vitest", "mocha", "node", "tap", "ava"]

_MANAGERS = ("npm", "pnpm", "yarn")
_WORKSPACE_OPTIONS = ("-r", "--recursive", "--filter", "--workspaces", "--workspace", "-ws")
_VARIABLE = re.compile(r"[A-Z_]+=")
MAX_SCRIPT_DEPTH = 5
_LOADERS = ("--import", "--require", "-r", "--loader", "--experimental-loader", "--conditions")
# The options that are kept, first those with a value and then those without. The rest choose files, reports or
# coverage. All of mocha's are kept, for runner.cjs to sort out with mocha's own parser.
_KEPT_OPTIONS: dict[RunnerName, tuple[str, ...]] = {
    "jest": ("--config", "-c", "--env", "--testEnvironment", "--testTimeout", "--setupFiles", "--setupFilesAfterEnv"),
    "vitest": ("--config", "-c", "--environment", "--project", "--pool", "--mode", "--testTimeout", "--test-timeout"),
    "mocha": (),
    "node": (*_LOADERS, "--env-file"),
    "tap": ("--node-arg",),
    "ava": ("--config", "--timeout", "-T", "--node-arguments"),
}
_KEPT_FLAGS = (
    *("--runInBand", "-i", "--globals", "--dom", "--no-isolate", "--no-file-parallelism", "--no-threads"),
    *("--test-force-exit", "--expose-gc", "--serial", "--no-worker-threads"),
)


class Runner(Value):
    """A test runner, with the arguments and variables that the project gives it."""

    name: RunnerName
    arguments: tuple[str, ...] = ()
    variables: dict[str, str] = {}
    # Where it is run: empty for the root, or a workspace's folder with its closing slash.
    folder: str = ""


def find_runner(files: Mapping[str, bytes], tests: Sequence[str] = ()) -> Runner | None:
    """Returns the test runner of a Node project, or None if none is found.

    It is the runner that the root package.json's `test` script calls, or else one that the scripts of the monorepo
    package holding `tests` call. Failing that, it is guessed from the dependencies, or from tests that use `node:test`.
    """
    with_tests = [
        folder
        for folder in _workspace_folders(files)
        if not _is_test_folder(folder) and any(test.startswith(folder) for test in tests)
    ]
    deepest_first = sorted({"", *with_tests}, key=len, reverse=True)
    candidates = chain(
        [_runner_in_scripts(files, "", only="test")],
        (_runner_in_scripts(files, folder) for folder in deepest_first),
        (_runner_in_dependencies(files, folder) for folder in deepest_first),
    )
    if runner := next(filter(None, candidates), None):
        return runner
    if any("node:test" in read_text(files, path) for path in layout.test_modules(files)):
        return Runner(name="node")
    return None


def find_runners(files: Mapping[str, bytes], tests: Sequence[str]) -> list[Runner]:
    """Returns the project's test runners, starting with the one that runs `tests`, or an empty list if none is found.

    If that runner belongs to one package of a monorepo, it is followed by the runner of each other package that uses
    the same program, such as jest.
    """
    first = find_runner(files, tests)
    if not first:
        return []
    runners = [first]
    for folder in _workspace_folders(files) if first.folder else ():
        if folder == first.folder or _is_test_folder(folder):
            continue
        runner = _runner_in_scripts(files, folder) or _runner_in_dependencies(files, folder)
        if runner and runner.name == first.name:
            runners.append(runner)
    return runners


def vitest_checks_types(files: Mapping[str, bytes]) -> bool:
    """Tells whether the project's settings turn on vitest's type checking."""
    settings = filter(path_matcher(("vitest.*", "vite.config.*", "/package.json")), files)
    return any(re.search(r"typecheck\s*:\s*\{|--typecheck", read_text(files, path)) for path in settings)


def _workspace_folders(files: Mapping[str, bytes]) -> list[str]:
    return [path.removesuffix("package.json") for path in dependencies.workspace_manifests(files)]


def _is_test_folder(folder: str) -> bool:
    """Tells whether a folder holds tests, so that a package.json in it is a fixture and not a monorepo package."""
    return layout.classify(f"{folder}a.js") == FileKind.TEST


def read_scripts(files: Mapping[str, bytes], folder: str) -> dict[str, Any]:
    return dict_at(layout.read_manifest(files, f"{folder}package.json"), "scripts")


def _runner_in_scripts(files: Mapping[str, bytes], folder: str, only: str = "") -> Runner | None:
    """Returns the test runner called by the scripts in a folder's package.json, or None if they call no runner.

    Scripts with `test` in their names are searched: first `test` itself, then any with `unit` in their names, then the
    rest. If `only` names a script, just that script is searched.
    """
    scripts = read_scripts(files, folder)
    names = [only] if only else [name for name in scripts if "test" in name]
    for name in sorted(names, key=lambda name: (name != "test", "unit" not in name)):
        for words in split_commands(scripts, name):
            if runner := parse_runner(words):
                return runner.model_copy(update={"folder": folder})
    return None


def _runner_in_dependencies(files: Mapping[str, bytes], folder: str) -> Runner | None:
    manifest = layout.read_manifest(files, f"{folder}package.json")
    packages = dict_at(manifest, "devDependencies") | dict_at(manifest, "dependencies")
    names: tuple[RunnerName, ...] = ("vitest", "jest", "mocha", "ava", "tap")
    return next((Runner(name=name, folder=folder) for name in names if name in packages), None)


def split_commands(scripts: dict[str, Any], name: str, follow: bool = True, depth: int = 0) -> Iterator[list[str]]:
    """Yields the words of each shell command in the named package.json script.

    With `follow`, a command that calls another script is replaced by that script's commands.
    """
    for command in re.split(r"&&|\|\||;", str(scripts.get(name, ""))):
        try:
            words = shlex.split(command)
        except ValueError:
            continue
        called = script_called(words, scripts) if follow and depth < MAX_SCRIPT_DEPTH else ""
        if called:
            # A variable that is set for a script is set for all that it calls.
            variables = [word for word in words if _VARIABLE.match(word)]
            yield from ([*variables, *inner] for inner in split_commands(scripts, called, depth=depth + 1))
        else:
            yield words


def script_called(words: list[str], scripts: dict[str, Any]) -> str:
    """Returns the name of the package.json script that a command such as `npm run build` calls.

    Returns an empty string if the command calls none of `scripts`, or is aimed at other packages of a monorepo.
    """
    if any(word.partition("=")[0] in _WORKSPACE_OPTIONS for word in words):
        return ""
    manager_index = next((index for index, word in enumerate(words) if word in _MANAGERS), len(words))
    arguments = words[manager_index + 1 :]
    name = next((word for word in arguments if word not in ("run", "run-script") and not word.startswith("-")), "")
    return name if name in scripts else ""


def parse_runner(words: list[str]) -> Runner | None:
    """Returns the test runner that a command starts, or None if it starts none."""
    programs = [posixpath.basename(word).removesuffix(".js").lstrip("_") for word in words]
    for name in _KEPT_OPTIONS:
        if name == "node" and "--test" not in words:
            continue
        for index, program in enumerate(programs):
            # `tap` is also the name of other runners' reporters.
            if name == "tap" and words[index - 1 : index] in (["--reporter"], ["-R"]):
                continue
            if program == name or (name == "node" and program == "tsx"):
                return _runner_with_arguments(name, program, words, words[index + 1 :])
    return None


def _runner_with_arguments(name: RunnerName, program: str, words: list[str], following: list[str]) -> Runner:
    """Returns the test runner that a package.json script calls, with the environment variables and options to reuse.

    Fullbench reuses them when it runs the tests. `words` is the script's whole command, and `following` is the part
    after the program's name.
    """
    variables = dict(word.split("=", 1) for word in words if _VARIABLE.match(word))
    kept_options = _KEPT_OPTIONS[name]
    node_flags = [
        word
        for word in words
        if word.startswith("--experimental-") and word.split("=")[0] not in kept_options and "coverage" not in word
    ]
    if program == "tsx":
        node_flags.append("--import=tsx")
    if name in ("jest", "vitest"):
        variables["NODE_OPTIONS"] = " ".join([variables.get("NODE_OPTIONS", ""), *node_flags]).strip()
        node_flags = []
    # A pipe or a redirection ends the arguments.
    arguments = list(takewhile(lambda word: not re.match(r"\d?[|<>]", word), following))
    if name != "mocha":
        arguments = list(_filter_options(arguments, kept_options))
    return Runner(name=name, arguments=(*node_flags, *arguments), variables=variables)


def _filter_options(words: list[str], kept_options: tuple[str, ...]) -> Iterator[str]:
    for word, next_word in zip(words, [*words[1:], ""], strict=False):
        if word in kept_options:
            yield from (word, next_word)
        elif word.partition("=")[0] in (*kept_options, *_KEPT_FLAGS):
            yield word
