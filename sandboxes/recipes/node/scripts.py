"""What a project's package scripts say of how it is built and tested. They are read, not run."""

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

Name = Literal["jest", "vitest", "mocha", "node"]

_MANAGERS = ("npm", "pnpm", "yarn")
_IN_WORKSPACES = ("-r", "--recursive", "--filter", "--workspaces", "--workspace", "-ws")
_VARIABLE = re.compile(r"[A-Z_]+=")
_BUILDS = ("build", "compile")
_LOADERS = ("--import", "--require", "-r", "--loader", "--experimental-loader", "--conditions")
# The options that are kept, with a value and without. The rest choose files, reports or coverage. mocha's are all
# kept here, for runner.cjs to sort out with mocha's own parser.
_KEPT: dict[Name, tuple[str, ...]] = {
    "jest": ("--config", "-c", "--env", "--testEnvironment", "--testTimeout", "--setupFiles", "--setupFilesAfterEnv"),
    "vitest": ("--config", "-c", "--environment", "--project", "--pool", "--mode", "--testTimeout", "--test-timeout"),
    "mocha": (),
    "node": (*_LOADERS, "--env-file"),
}
_KEPT_ALONE = (
    *("--runInBand", "-i", "--globals", "--dom", "--no-isolate", "--no-file-parallelism", "--no-threads"),
    *("--test-force-exit", "--expose-gc"),
)


class Runner(Value):
    name: Name
    arguments: tuple[str, ...] = ()
    variables: dict[str, str] = {}
    # Where it is run: the top, or a workspace's folder with its closing slash.
    folder: str = ""


def find_runner(files: Mapping[str, bytes], tests: Sequence[str] = ()) -> Runner | None:
    """The one that the root's test script calls, or else that of the workspace with those tests in it, or a guess."""
    homes = (path.removesuffix("package.json") for path in dependencies.manifests(files))
    holding = [home for home in homes if layout.classify(f"{home}a.js") != "test" and _holds(home, tests)]
    folders = sorted({"", *holding}, key=len, reverse=True)
    found = chain(
        [_in_scripts(files, "", only="test")],
        (_in_scripts(files, folder) for folder in folders),
        (_in_dependencies(files, folder) for folder in folders),
    )
    if chosen := next(filter(None, found), None):
        return chosen
    return (
        Runner(name="node")
        if any("node:test" in read_text(files, path) for path in layout.test_modules(files))
        else None
    )


def runners(files: Mapping[str, bytes], tests: Sequence[str]) -> list[Runner]:
    """That one first. If it is a workspace's, also the other workspaces' that are of its kind."""
    if not (first := find_runner(files, tests)) or not first.folder:
        return [first] if first else []
    homes = [path.removesuffix("package.json") for path in dependencies.manifests(files)]
    others = (_in_scripts(files, home) or _in_dependencies(files, home) for home in homes if home != first.folder)
    alike = (each for each in others if each and each.name == first.name)
    return [first, *(each for each in alike if layout.classify(f"{each.folder}a.js") != "test")]


def required_build_command(files: Mapping[str, bytes], folder: str = "") -> str:
    """The shell command that must run before the tests, if one plainly must."""
    scripts = _scripts(files, folder)
    steps = (words for script in ("pretest", "test") for words in _commands(scripts, script, follow=False))
    called = (_script_called(words, scripts) for words in takewhile(lambda words: not _called(words), steps))
    if builds := [name for name in called if re.match("build|compile", name)]:
        return _running(folder, *builds)
    return _running("", "build") if "build" in _scripts(files, "") and _tests_import_built_files(files) else ""


def any_build(files: Mapping[str, bytes], folder: str = "") -> str:
    """The shell command that builds the project, if it has one. The root's builds every workspace."""
    builds = (_running(place, name) for place in ("", folder) for name in _BUILDS if name in _scripts(files, place))
    return next(builds, "")


def checks_types(files: Mapping[str, bytes]) -> bool:
    """Whether the project has vitest check types."""
    settings = filter(path_matcher(("vitest.*", "vite.config.*", "/package.json")), files)
    return any(re.search(r"typecheck\s*:\s*\{|--typecheck", read_text(files, path)) for path in settings)


def _holds(folder: str, tests: Sequence[str]) -> bool:
    return any(test.startswith(folder) for test in tests)


def _scripts(files: Mapping[str, bytes], folder: str) -> dict[str, Any]:
    return dict_at(layout.manifest(files, f"{folder}package.json"), "scripts")


def _running(folder: str, *scripts: str) -> str:
    return " && ".join([f"cd {shlex.quote(f'./{folder}')}", *(f"npm run {shlex.quote(name)}" for name in scripts)])


def _in_scripts(files: Mapping[str, bytes], folder: str, only: str = "") -> Runner | None:
    scripts = _scripts(files, folder)
    names = [only] if only else [name for name in scripts if "test" in name]
    names.sort(key=lambda name: (name != "test", "unit" not in name))
    found = next(filter(None, (_called(words) for name in names for words in _commands(scripts, name))), None)
    return found and found.model_copy(update={"folder": folder})


def _in_dependencies(files: Mapping[str, bytes], folder: str) -> Runner | None:
    package = layout.manifest(files, f"{folder}package.json")
    needs = dict_at(package, "devDependencies") | dict_at(package, "dependencies")
    names: tuple[Name, ...] = ("vitest", "jest", "mocha")
    return next((Runner(name=name, folder=folder) for name in names if name in needs), None)


def _tests_import_built_files(files: Mapping[str, bytes]) -> bool:
    stems = {re.sub(r"(/index)?\.\w+$", "", path) for path in files}
    for module in layout.test_modules(files):
        for target in re.findall(r"""(?:from|require\(|import\()\s*["'](\.\./[^"']+)""", read_text(files, module)):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(module), target))
            path = posixpath.normpath(str(layout.manifest(files).get("main", "index"))) if path == "." else path
            if re.match(r"(dist|lib|build|out)\b", path) and re.sub(r"(/index)?\.\w+$", "", path) not in stems:
                return True
    return False


def _commands(scripts: dict[str, Any], name: str, follow: bool = True, depth: int = 0) -> Iterator[list[str]]:
    for command in re.split(r"&&|\|\||;", str(scripts.get(name, ""))):
        try:
            words = shlex.split(command)
        except ValueError:
            continue
        if follow and depth < 5 and (called := _script_called(words, scripts)):
            # What is set for a script is set for all that it calls.
            variables = [word for word in words if _VARIABLE.match(word)]
            yield from ([*variables, *inner] for inner in _commands(scripts, called, depth=depth + 1))
        else:
            yield words


def _script_called(words: list[str], scripts: dict[str, Any]) -> str:
    if any(word.partition("=")[0] in _IN_WORKSPACES for word in words):
        return ""
    start = next((at for at, word in enumerate(words) if word in _MANAGERS), len(words))
    name = next((word for word in words[start + 1 :] if word not in ("run", "run-script") and word[:1] != "-"), "")
    return name if name in scripts else ""


def _called(words: list[str]) -> Runner | None:
    variables = dict(word.split("=", 1) for word in words if _VARIABLE.match(word))
    programs = [posixpath.basename(word).removesuffix(".js").lstrip("_") for word in words]
    for name, kept in _KEPT.items():
        if name == "node" and "--test" not in words:
            continue
        if at := next(
            (at + 1 for at, word in enumerate(programs) if word == name or (name, word) == ("node", "tsx")), 0
        ):
            flags = [word for word in words if word.startswith("--experimental-") and word.split("=")[0] not in kept]
            flags = [flag for flag in flags if "coverage" not in flag]
            flags += ["--import=tsx"] if programs[at - 1] == "tsx" else []
            if name in ("jest", "vitest"):
                variables["NODE_OPTIONS"], flags = " ".join([variables.get("NODE_OPTIONS", ""), *flags]).strip(), []
            rest = list(takewhile(lambda word: not re.match(r"\d?[|<>]", word), words[at:]))
            arguments = (*flags, *(rest if name == "mocha" else _options(rest, kept)))
            return Runner(name=name, arguments=arguments, variables=variables)
    return None


def _options(words: list[str], kept: tuple[str, ...]) -> Iterator[str]:
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word in kept:
            yield from (word, following)
        elif word.partition("=")[0] in (*kept, *_KEPT_ALONE):
            yield word
