"""The names under which a project is published. A later release may hold the fix, so agents may not fetch one."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

from sandboxes.harness import path_matcher
from sandboxes.recipes.project_files import dict_at, read_text
from sandboxes.recipes.python import declarations, layout
from sandboxes.workbench.base import Workbench

# A manifest in one of these folders is a sample, or another project's.
_FOREIGN = (
    *("node_modules/", "vendor/", "_vendor/", "third_party/", "test/", "tests/", "__tests__/", "testdata/"),
    *("fixtures/", "__fixtures__/", "example/", "examples/"),
)
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
# Where other languages' manifests name their package.
_NAME_IN = {
    "*.gemspec": r"""\.name\s*=\s*["']([^"']+)""",
    "go.mod": r"(?m)^module\s+\"?([^\s\"]+)",
    "pom.xml": r"(?s)\A(?:.*?</parent>)?+.*?<artifactId>([^<]+)",
    "settings.gradle*": r"""rootProject\.name\s*=\s*["']([^"']+)""",
    "*.csproj": r"<PackageId>([^<]+)",
    "mix.exs": r"\bapp:\s*:(\w+)",
    "pubspec.yaml": r"(?m)^name:\s*(\w+)",
    "/DESCRIPTION": r"(?m)^Package:\s*(\S+)",
}
# Indexes have these in the path of every package, so a project with such a name is known only by the path's end.
_INDEX_FOLDERS = {"simple", "packages", "api", "pypi", "npm", "files", "registry", "repository", "index", "root"}
# Linux distributions and conda put these before a package's name.
_PREFIX = r"(?:(?:python3?|py3?|node|ruby|r)-)?"
# The file of a scoped npm package is named without its scope.
_SCOPED_TARBALL = re.compile(r"(/@[\w.-]+/([\w.-]+))/-/\2-[\w.+-]+\.tgz$")


@dataclass(frozen=True)
class OwnPackages:
    names: frozenset[str]

    def are_named_in(self, path: str) -> bool:
        """Says whether a request's path and query name one of the packages, or a file of one of its releases."""
        # A server may decode twice, and may take a backslash for a slash.
        decoded = unquote(unquote(path)).replace("\\", "/")
        # Go's proxy marks capitals with "!".
        decoded = _SCOPED_TARBALL.sub(r"\1", decoded).replace("!", "")
        readings = {_normalised(decoded), _normalised(posixpath.normpath(decoded))}
        return any(re.search(_pattern(name), reading) for name in self.names for reading in readings)


def of(bench: Workbench) -> OwnPackages:
    """Returns the packages that a task's base tree publishes."""
    with bench.trees.files(bench.base) as files:
        return in_files(files)


def in_files(files: Mapping[str, bytes]) -> OwnPackages:
    is_foreign = path_matcher(_FOREIGN)
    names = {name for path in files if not is_foreign(path) for name in _names_in(files, path)}
    if not declarations.read_declarations(files).name:
        # setup.py may compute the name, which is then nearly always that of what it installs.
        names.update(_top_level_modules(files))
    return OwnPackages(frozenset(_normalised(name) for name in names if re.search(r"\w", name)))


def _names_in(files: Mapping[str, bytes], path: str) -> Iterator[str]:
    folder, name = posixpath.split(path)
    if name in _PYTHON_MANIFESTS:
        beside = {each: posixpath.join(folder, each) for each in _PYTHON_MANIFESTS}
        yield declarations.read_declarations(
            {each: files[place] for each, place in beside.items() if place in files}
        ).name
    with suppress(ValueError, RecursionError):
        if name in ("package.json", "composer.json"):
            manifest = dict_at(json.loads(read_text(files, path)))
            # The top one may be private and still be published under its name, from a folder that is built.
            if not (folder and manifest.get("private")):
                yield str(manifest.get("name", ""))
        elif name == "Cargo.toml":
            yield str(dict_at(tomllib.loads(read_text(files, path)), "package").get("name", ""))
    for pattern, expression in _NAME_IN.items():
        if path_matcher((pattern,))(path) and (found := re.search(expression, read_text(files, path))):
            yield found[1].strip()


def _top_level_modules(files: Mapping[str, bytes]) -> Iterator[str]:
    for path in files:
        found = re.fullmatch(r"(?:src/|lib/)?(\w+)(?:/__init__)?\.py", path)
        if found and found[1] != "setup" and layout.classify(path) == "code":
            yield found[1]


def _normalised(name: str) -> str:
    """Returns the name as indexes compare it: in lower case, and with one dash for each run of separators."""
    return re.sub(r"[-_.]+", "-", name.lower())


def _pattern(name: str) -> str:
    escaped = re.escape(name)
    end = r"/?(?:$|[?#])" if name in _INDEX_FOLDERS else r"(?:$|[/?#;&@\s])"
    as_folder = rf"[/=]{escaped}{end}"
    # A whole number must follow the name, so that the project `calc` does not hide `calc-3d`.
    as_file = rf"[/=]{_PREFIX}{escaped}-v?\d+(?:(?:a|b|rc)\d+)?(?:$|[-+/?#;&])"
    # `@types/calc` is another package than `calc`.
    return rf"(?:^|[/=?&])(?!@)[^/=?&]*{as_folder}|{as_file}"
