"""Reads which libraries the code of a Maven or Gradle project depends on. Those of its tests are left out."""

import re
import tomllib
from collections.abc import Mapping

from sandboxes.recipes.java import layout
from sandboxes.recipes.java.runtime import poms
from sandboxes.recipes.new_dependencies import Dependencies
from sandboxes.recipes.project_files import dict_at, read_text

_CATALOGUE = "gradle/libs.versions.toml"
_GRADLE_DEPENDENCY = re.compile(
    r"\b(?:api|implementation|compileOnly|compileOnlyApi|runtimeOnly)[ (]{1,5}"
    r"""(?:["'](?P<library>[\w.-]+:[\w.-]+)(?::(?P<version>[^"'\n]*))?["']|libs\.(?P<alias>[\w.]+))"""
)


def read_libraries(files: Mapping[str, bytes]) -> Dependencies:
    """Returns the version of each library, as GROUP:ARTIFACT, by the build file that names it."""
    paths = list(filter(layout.is_build_file, files))
    libraries = _maven_libraries(files, [path for path in paths if path.endswith("pom.xml")])
    catalogue = _read_catalogue(files)
    for path in paths:
        if path.endswith((".gradle", ".gradle.kts")):
            matches = _GRADLE_DEPENDENCY.finditer(read_text(files, path))
            found = (catalogue.get(match["alias"], (match["library"], match["version"])) for match in matches)
            libraries[path] = {name: _literal(version or "") for name, version in found if name}
    return libraries


def _maven_libraries(files: Mapping[str, bytes], paths: list[str]) -> dict[str, dict[str, str]]:
    parsed = {path: pom for path in paths if (pom := poms.parse(files[path])) is not None}
    properties = poms.read_properties(parsed.values())
    own_modules = {poms.text_at(pom, "artifactId") for pom in parsed.values()}
    libraries: dict[str, dict[str, str]] = {path: {} for path in parsed}
    for path, pom in parsed.items():
        for dependency in pom.iterfind("dependencies/dependency"):
            fields = ("groupId", "artifactId", "version", "scope")
            group, artifact, version, scope = (
                poms.expand(poms.text_at(dependency, name), properties) for name in fields
            )
            if scope != "test" and artifact not in own_modules:
                libraries[path][f"{group}:{artifact}"] = _literal(version)
    return libraries


def _read_catalogue(files: Mapping[str, bytes]) -> dict[str, tuple[str, str]]:
    """Returns each library of Gradle's version catalogue with its version, by the alias that scripts use for it."""
    try:
        catalogue = tomllib.loads(read_text(files, _CATALOGUE))
    except (ValueError, RecursionError):
        return {}
    libraries = {}
    for alias, entry in dict_at(catalogue, "libraries").items():
        if isinstance(entry, dict):
            name = str(entry.get("module") or f"{entry.get('group')}:{entry.get('name')}")
            reference = str(dict_at(entry, "version").get("ref"))
            version = dict_at(catalogue, "versions").get(reference, entry.get("version"))
        else:
            name, _, version = str(entry).rpartition(":")
        libraries[re.sub(r"[-_]", ".", alias)] = name, version if isinstance(version, str) else ""
    return libraries


def _literal(version: str) -> str:
    return "" if "$" in version else version
