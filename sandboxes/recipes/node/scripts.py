"""What a project's package scripts say of how it is built and tested. They are read, not run."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping
from typing import Any, Literal

from fullbench.values import Value
from sandboxes.recipes.files import table, text
from sandboxes.recipes.node import layout

Name = Literal["jest", "vitest", "mocha", "node"]

_MANAGERS = ("npm", "pnpm", "yarn")
_LOADERS = ("--import", "--require", "-r", "--loader", "--experimental-loader", "--conditions")
# The options that are kept, each of which takes a value. The rest choose files, reports or coverage.
_KEPT: dict[Name, tuple[str, ...]] = {
    "jest": ("--config", "-c", "--env", "--testTimeout"),
    "vitest": ("--config", "-c", "--environment", "--project"),
    "mocha": (*_LOADERS, "--config", "--ui", "-u", "--timeout", "-t", "--file", "--node-option"),
    "node": _LOADERS,
}


class Runner(Value):
    name: Name
    arguments: tuple[str, ...] = ()
    variables: dict[str, str] = {}


def runner(files: Mapping[str, bytes]) -> Runner | None:
    """The first runner that the test scripts call; failing that, the first that the project depends on."""
    package = layout.manifest(files)
    scripts = table(package, "scripts")
    for script in sorted(
        (name for name in scripts if "test" in name), key=lambda name: (name != "test", "unit" not in name)
    ):
        if found := next(filter(None, map(_called, _commands(scripts, script))), None):
            return found
    needs = table(package, "devDependencies") | table(package, "dependencies")
    names: tuple[Name, ...] = ("vitest", "jest", "mocha")
    if name := next((name for name in names if name in needs), None):
        return Runner(name=name)
    return Runner(name="node") if any("node:test" in text(files, path) for path in layout.test_modules(files)) else None


def build_script(files: Mapping[str, bytes]) -> str:
    """The script that must run before the tests, if one must."""
    scripts = table(layout.manifest(files), "scripts")
    for words in (words for script in ("pretest", "test") for words in _commands(scripts, script, follow=False)):
        if _called(words):
            break
        if re.match("build|compile", name := _script_called(words, scripts)):
            return name
    return "build" if "build" in scripts and _tests_import_built_files(files) else ""


def _tests_import_built_files(files: Mapping[str, bytes]) -> bool:
    stems = {re.sub(r"(/index)?\.\w+$", "", path) for path in files}
    for module in layout.test_modules(files):
        for target in re.findall(r"""(?:from|require\(|import\()\s*["'](\.\./[^"']+)""", text(files, module)):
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
            yield from _commands(scripts, called, depth=depth + 1)
        else:
            yield words


def _script_called(words: list[str], scripts: dict[str, Any]) -> str:
    start = next((at for at, word in enumerate(words) if word in _MANAGERS), len(words))
    name = next((word for word in words[start + 1 :] if word not in ("run", "run-script") and word[:1] != "-"), "")
    return name if name in scripts else ""


def _called(words: list[str]) -> Runner | None:
    variables = dict(word.split("=", 1) for word in words if re.match(r"[A-Z_]+=", word))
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
            return Runner(name=name, arguments=(*flags, *_options(words[at:], kept)), variables=variables)
    return None


def _options(words: list[str], kept: tuple[str, ...]) -> Iterator[str]:
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word in kept:
            yield from (word, following)
        elif word.partition("=")[0] in kept:
            yield word
