"""Works out from a project's package scripts how it is built, and whether its tests are compiled before they run."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import Any

from fullbench.util.values import Value
from sandboxes.harness import path_matcher
from sandboxes.recipes.node import layout, scripts
from sandboxes.recipes.node.scripts import Runner
from sandboxes.recipes.project_files import dict_at, read_text

_BUILD_SCRIPTS = ("build", "compile")
_BUNDLERS = ("babel", "esbuild", "rollup", "swc", "tshy", "tsup", "webpack")
# A fresh tree has nothing for these to remove.
_CLEANERS = ("rimraf", "rm", "del", "del-cli", "premove")
_TYPESCRIPT = re.compile(r"\.[cm]?tsx?$")
# With one of these, a runner reads TypeScript itself.
_TYPESCRIPT_LOADER = re.compile(r"ts-node|ts-jest|\btsx\b|tsimp|jiti|-?register\b|strip-types|@tapjs/typescript")
_OUTPUT_FOLDER = re.compile(r"""outDir["']?[\s:=]{1,9}["']?(?:\./)?([\w.-]+)""")
_RUNNER_SETTINGS = (".mocharc*", "jest.config.*", "ava.config.*", ".taprc")


class CompilerCall(Value):
    """One call of `tsc`: the folder that it starts in, and its arguments."""

    folder: str
    words: tuple[str, ...]


def required_build_command(files: Mapping[str, bytes], folder: str = "") -> str:
    """Returns the shell command that builds the project if its tests clearly need a build, or else an empty string.

    They do if the `pretest` or `test` script builds before it starts the runner, or if they import built files.
    """
    package_scripts = scripts.read_scripts(files, folder)
    steps = _before_runner(package_scripts, "test", follow=False)
    if calls := [words for words in steps if scripts.script_called(words, package_scripts).startswith(_BUILD_SCRIPTS)]:
        return _in_folder(folder, [_npm_run(words, package_scripts) for words in calls])
    if not _tests_import_built_files(files):
        return ""
    if compilers := list(filter(_is_compiler, _before_runner(package_scripts, "test"))):
        return _in_folder(folder, compilers)
    return any_build_command(files)


def any_build_command(files: Mapping[str, bytes], folder: str = "") -> str:
    """Returns the shell command that runs a `build` or `compile` script, or an empty string if there is neither.

    The root package.json's script is preferred to the script in `folder`, since it builds every package of a
    monorepo.
    """
    for build_folder in ("", folder):
        for name in _BUILD_SCRIPTS:
            if name in scripts.read_scripts(files, build_folder):
                return _in_folder(build_folder, [["npm", "run", name]])
    return ""


def calls_that_compile_tests(files: Mapping[str, bytes], runners: Sequence[Runner]) -> list[CompilerCall]:
    """Returns the calls of `tsc` that turn the project's TypeScript tests into the JavaScript that its runners run.

    The list is empty if it has no such tests, or if its runners read TypeScript themselves.
    """
    tests = list(filter(_TYPESCRIPT.search, layout.test_modules(files)))
    calls = []
    for runner in runners:
        if any(test.startswith(runner.folder) for test in tests) and _runs_compiled_tests(files, runner):
            steps = _compile_steps(files, runner.folder)
            arguments = [words[_index_of_tsc(words) + 1 :] for words in steps if _is_tsc(words)]
            calls += [CompilerCall(folder=runner.folder, words=tuple(words)) for words in arguments or [[]]]
    return list(dict.fromkeys(calls))


def is_built_by_tsc_alone(files: Mapping[str, bytes], folder: str) -> bool:
    """Tells whether `tsc` is all that must run before the tests in a folder. In a monorepo it never is."""
    steps = _compile_steps(files, folder)
    return not folder and all(_is_tsc(words) or _is_harmless(words) for words in steps)


def _runs_compiled_tests(files: Mapping[str, bytes], runner: Runner) -> bool:
    """Tells whether a runner is pointed at the compiler's output, or cannot read TypeScript and follows `tsc`."""
    manifest = layout.read_manifest(files, f"{runner.folder}package.json")
    package_scripts = dict_at(manifest, "scripts")
    commands = [
        words
        for name in package_scripts
        for words in scripts.split_commands(package_scripts, name, follow=False)
        if (called := scripts.parse_runner(words)) and called.name == runner.name
    ]
    settings = [read_text(files, path) for path in filter(path_matcher(_RUNNER_SETTINGS), files)]
    text = " ".join([*map(" ".join, commands), *settings, str(manifest.get(runner.name, ""))])
    if _TYPESCRIPT_LOADER.search(re.sub(r"source-map-support/register", "", text)) or re.search(r"\.[cm]?ts\b", text):
        return "rewritePaths" in text
    compiler_settings = [read_text(files, path) for path in filter(path_matcher(("tsconfig*.json",)), files)]
    folders = set(_OUTPUT_FOLDER.findall(" ".join([*compiler_settings, *map(str, package_scripts.values())]))) - {"."}
    if runner.name in ("jest", "vitest"):
        # These read TypeScript by themselves, and their settings often name the output only to ignore it.
        chosen = re.findall(r"(?:roots|rootDir|testMatch|testRegex)\W[^\]\n]{0,200}", text)
        text = " ".join([*map(" ".join, commands), *chosen])
    if any(re.search(rf"(?<![\w.-]){re.escape(folder)}(?![\w.-])", text) for folder in folders):
        return True
    follows_tsc = any(map(_is_tsc, _before_runner(package_scripts, "test")))
    return follows_tsc and not folders and runner.name not in ("jest", "vitest")


def _compile_steps(files: Mapping[str, bytes], folder: str) -> list[list[str]]:
    """Returns the commands that run before the tests, or those of the build script if none of those is `tsc`."""
    package_scripts = scripts.read_scripts(files, folder)
    tests = sorted((name for name in package_scripts if name.startswith("test")), key=lambda name: name != "test")
    candidates = (_before_runner(package_scripts, name) for name in (*tests, *_BUILD_SCRIPTS))
    return next((steps for steps in candidates if any(map(_is_tsc, steps))), [])


def _before_runner(package_scripts: dict[str, Any], name: str, follow: bool = True) -> list[list[str]]:
    """Returns the commands that `npm run NAME` runs before it starts a test runner, its `pre` script included."""

    def commands(script: str, depth: int) -> Iterator[list[str]]:
        for part in (f"pre{script}", script, *([f"post{script}"] if depth else [])):
            for words in filter(None, scripts.split_commands(package_scripts, part, follow=False)):
                called = scripts.script_called(words, package_scripts)
                if not (follow and called and depth < scripts.MAX_SCRIPT_DEPTH):
                    yield words
                    continue
                for inner in commands(called, depth + 1):
                    # npm adds what follows `--` to the end of the script, which is where `tsc` usually is.
                    yield [*inner, *_passed_arguments(words)] if _is_tsc(inner) else inner

    return list(takewhile(lambda words: not scripts.parse_runner(words), commands(name, 0)))


def _passed_arguments(words: list[str]) -> list[str]:
    return words[words.index("--") + 1 :] if "--" in words else []


def _npm_run(words: list[str], package_scripts: dict[str, Any]) -> list[str]:
    """Returns the command with which npm runs the script that `words` calls, under whichever package manager."""
    arguments = _passed_arguments(words)
    return ["npm", "run", scripts.script_called(words, package_scripts), *(["--", *arguments] if arguments else [])]


def _in_folder(folder: str, commands: list[list[str]]) -> str:
    return " && ".join(map(shlex.join, [["cd", f"./{folder}"], *commands]))


def _index_of_tsc(words: list[str]) -> int:
    return next((index for index, word in enumerate(words[:4]) if posixpath.basename(word) == "tsc"), -1)


def _is_tsc(words: list[str]) -> bool:
    """Tells whether a command has TypeScript's compiler write JavaScript."""
    return _index_of_tsc(words) >= 0 and {"--noEmit", "--clean", "--emitDeclarationOnly", "--watch"}.isdisjoint(words)


def _is_compiler(words: list[str]) -> bool:
    return _is_tsc(words) or any(word in _BUNDLERS for word in words[:3])


def _is_harmless(words: list[str]) -> bool:
    """Tells whether a command only cleans or checks, and so makes nothing that the tests need."""
    return words[0] in _CLEANERS or bool(re.search(r"lint|prettier|^xo\b|^gts\b|\bclean\b", " ".join(words[:3])))


def _tests_import_built_files(files: Mapping[str, bytes]) -> bool:
    """Tells whether a test imports a module from a build folder that the repository does not hold."""
    existing = set(map(_module_path, files))
    for module in layout.test_modules(files):
        for target in re.findall(r"""(?:from|require\(|import\()\s*["'](\.\./[^"']+)""", read_text(files, module)):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(module), target))
            if path == ".":
                path = posixpath.normpath(str(layout.read_manifest(files).get("main", "index")))
            if re.match(r"(dist|lib|build|out)\b", path) and _module_path(path) not in existing:
                return True
    return False


def _module_path(path: str) -> str:
    return re.sub(r"(/index)?\.\w+$", "", path)
