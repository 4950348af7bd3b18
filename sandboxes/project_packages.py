"""Finds the names under which a project is published. A later release may hold the fix, so no agent may fetch one."""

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
from sandboxes.recipes.protocol import FileKind
from sandboxes.recipes.python import declarations, layout

# A manifest in one of these folders is a sample, or another project's.
_FOREIGN_FOLDERS = (
    *("node_modules/", "vendor/", "_vendor/", "third_party/", "test/", "tests/", "__tests__/", "testdata/"),
    *("fixtures/", "__fixtures__/", "example/", "examples/"),
)
_PYTHON_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
# For other languages' manifests: a pattern of the file's path, and an expression whose group is the package's name.
_NAME_PATTERNS = {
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
_DISTRIBUTION_PREFIX = r"(?:(?:python3?|py3?|node|ruby|r)-)?"
# The file of a scoped npm package is named without its scope.
_SCOPED_TARBALL = re.compile(r"(/@[\w.-]+/([\w.-]+))/-/\2-[\w.+-]+\.tgz$")


@dataclass(frozen=True)
class ProjectPackages:
    """The normalised names of the packages that a project publishes."""

    names: frozenset[str]

    def are_named_in(self, path: str) -> bool:
        """Says whether a request's path and query name one of the packages, or a file of one of its releases."""
        # A server may decode twice, and may take a backslash for a slash.
        decoded = unquote(unquote(path)).replace("\\", "/")
        # Go's proxy marks capitals with "!".
        decoded = _SCOPED_TARBALL.sub(r"\1", decoded).replace("!", "")
        paths = {_normalise(decoded), _normalise(posixpath.normpath(decoded))}
        return any(re.search(_url_pattern(name), candidate) for name in self.names for candidate in paths)


def find_packages(files: Mapping[str, bytes]) -> ProjectPackages:
    """Returns the names under which a project is published, read from the package manifests in its tree.

    Manifests in test, example and vendored folders are ignored. If no Python package name is declared at the root,
    the names of the top-level Python modules are included too.
    """
    is_foreign = path_matcher(_FOREIGN_FOLDERS)
    names = {name for path in files if not is_foreign(path) for name in _manifest_names(files, path)}
    if not declarations.read_declarations(files).name:
        # setup.py may compute the name, which is then nearly always that of what it installs.
        names.update(_top_level_modules(files))
    return ProjectPackages(frozenset(_normalise(name) for name in names if re.search(r"\w", name)))


def _manifest_names(files: Mapping[str, bytes], path: str) -> Iterator[str]:
    """Yields the package name that a file declares, if it is a manifest. The name may be empty."""
    folder, name = posixpath.split(path)
    if name in _PYTHON_MANIFESTS:
        yield _python_package_name(files, folder)
    with suppress(ValueError, RecursionError):
        if name in ("package.json", "composer.json"):
            manifest = dict_at(json.loads(read_text(files, path)))
            # The top one may be private and still be published under its name, from a folder that is built.
            if not (folder and manifest.get("private")):
                yield str(manifest.get("name", ""))
        elif name == "Cargo.toml":
            yield str(dict_at(tomllib.loads(read_text(files, path)), "package").get("name", ""))
    for pattern, expression in _NAME_PATTERNS.items():
        if path_matcher((pattern,))(path) and (match := re.search(expression, read_text(files, path))):
            yield match[1].strip()


def _python_package_name(files: Mapping[str, bytes], folder: str) -> str:
    paths = {name: posixpath.join(folder, name) for name in _PYTHON_MANIFESTS}
    manifests = {name: files[path] for name, path in paths.items() if path in files}
    return declarations.read_declarations(manifests).name


def _top_level_modules(files: Mapping[str, bytes]) -> Iterator[str]:
    for path in files:
        match = re.fullmatch(r"(?:src/|lib/)?(\w+)(?:/__init__)?\.py", path)
        if match and match[1] != "setup" and layout.classify(path) == FileKind.CODE:
            yield match[1]


def _normalise(name: str) -> str:
    """Returns the name as indexes compare it: in lower case, and with one dash for each run of separators."""
    return re.sub(r"[-_.]+", "-", name.lower())


def _url_pattern(name: str) -> str:
    """Returns a regular expression that finds a package's name in a URL path, as a folder or in a release's file."""
    escaped = re.escape(name)
    end = r"/?(?:$|[?#])" if name in _INDEX_FOLDERS else r"(?:$|[/?#;&@\s])"
    as_folder = rf"[/=]{escaped}{end}"
    # A whole number must follow the name, so that the project `calc` does not hide `calc-3d`.
    as_file = rf"[/=]{_DISTRIBUTION_PREFIX}{escaped}-v?\d+(?:(?:a|b|rc)\d+)?(?:$|[-+/?#;&])"
    # `@types/calc` is another package than `calc`.
    return rf"(?:^|[/=?&])(?!@)[^/=?&]*{as_folder}|{as_file}"
