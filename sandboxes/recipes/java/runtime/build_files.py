"""Puts upstream's build files in place of a patch's, and keeps only the dependencies that the patch's own declare.

Almost anything in a POM or a Gradle script can steer the tests: a plug-in, a profile, a property, a parent or a source
folder. So the few edits that a fix needs are carried over, and the rest is upstream's. Runs in a sandbox.
"""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from sandboxes.recipes.java.runtime import poms

# The hidden file that holds upstream's build files, as JSON: each one's bytes in Latin-1, by its path.
UPSTREAM_FILE = ".fullbench/build-files.json"
BUILD_FILE = re.compile(
    r"(?:^|/)(?:pom\.xml|[^/]*\.gradle(?:\.kts)?|gradle\.properties|[^/]*\.versions\.toml|[^/]*gradle\.lockfile)$"
)

_CODE_SCOPES = ("", "compile", "provided", "runtime")
_COORDINATE = r"[\w.-]+:[\w.-]+(?::[\w.${}-]+){0,2}"
_GRADLE_DEPENDENCY = re.compile(
    r"(?m)(?:^|[{;])[ \t]*(api|implementation|compileOnly|compileOnlyApi|runtimeOnly)[ (]+"
    rf"""(?:["']({_COORDINATE})["']|project\(["']([\w:.-]+)["']\)|libs\.([\w.]+))"""
)


class BrokenBuildFile(Exception):
    """A patch left a POM that Maven could not read."""


def restore(work: Path, upstream: Mapping[str, bytes], test_folders: tuple[str, ...]) -> None:
    """Rewrites the build files under `work`, other than those in `test_folders`. Raises BrokenBuildFile."""
    patched = {}
    for path in _find_build_files(work):
        name = str(path.relative_to(work))
        if not name.startswith(test_folders):
            patched[name] = path.read_bytes() if path.is_file() else b""
            path.unlink()
    for name, content in merge(upstream, patched).items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_bytes(content)


def merge(upstream: Mapping[str, bytes], patched: Mapping[str, bytes]) -> dict[str, bytes]:
    """Returns upstream's build files, each with the dependencies of product code that only its patched version has."""
    merged = dict(upstream)
    for name, content in upstream.items():
        if patched.get(name, content) == content:
            continue
        if name.endswith("pom.xml"):
            merged[name] = _merge_pom(name, content, patched)
        elif name.endswith((".gradle", ".gradle.kts")):
            merged[name] = _merge_script(name, upstream, patched)
    return merged


def gradle_dependencies(name: str, files: Mapping[str, bytes]) -> dict[str, tuple[str, str]]:
    """Returns the plainly declared dependencies of product code in the Gradle script `name`.

    Each is a configuration and a notation that both script languages accept, by the dependency's group and artifact.
    """
    texts = {path: content.decode(errors="replace") for path, content in files.items() if not path.endswith(".xml")}
    definitions = r"""(?m)^[ \t]*(?:val |def |ext\.)?(\w+)[ \t]*=[ \t]*["']?([\w.-]+)["']?[ \t\r]*$"""
    variables = dict(re.findall(definitions, "\n".join([*texts.values(), texts.get(name, "")])))
    found = {}
    for configuration, coordinate, project, alias in _GRADLE_DEPENDENCY.findall(texts.get(name, "")):
        coordinate = _catalog_entry(alias, texts) if alias else coordinate
        coordinate = re.sub(r"\$\{?(\w+)\}?", lambda match: variables.get(match[1], "$"), coordinate)
        if project:
            found[project] = (configuration, f'project("{project}")')
        elif re.fullmatch(r"[\w.:-]+", coordinate):
            found[":".join(coordinate.split(":")[:2])] = (configuration, f'"{coordinate}"')
    return found


def _find_build_files(work: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(work):
        folders[:] = [name for name in folders if name != ".git"]
        yield from (Path(parent, name) for name in names if BUILD_FILE.search(name))


def _merge_pom(name: str, content: bytes, patched: Mapping[str, bytes]) -> bytes:
    pom, patched_pom = poms.parse(content), poms.parse(patched[name])
    if pom is None:
        return content
    if patched_pom is None:
        raise BrokenBuildFile(f"{name} is not well-formed XML.")
    in_code = {
        poms.coordinates(dependency)
        for dependency in pom.iterfind("dependencies/dependency")
        if poms.text_at(dependency, "scope") != "test"
    }
    added = [
        dependency
        for dependency in patched_pom.iterfind("dependencies/dependency")
        if poms.text_at(dependency, "scope") in _CODE_SCOPES and poms.coordinates(dependency) not in in_code
    ]
    if not added:
        return content
    section = pom.find("dependencies")
    section = ElementTree.SubElement(pom, "dependencies") if section is None else section
    parsed = [poms.parse(other) for path, other in patched.items() if path.endswith("pom.xml")]
    patched_poms = [*(other for other in parsed if other is not None), patched_pom]
    for dependency in added:
        _add_dependency(section, dependency, patched_poms)
    # The namespaces are gone from the tags, and Maven does without the attributes that name its schema.
    pom.attrib = {key: value for key, value in pom.attrib.items() if "}" not in key}
    return bytes(ElementTree.tostring(pom, encoding="utf-8"))


def _add_dependency(section: Element, dependency: Element, patched_poms: list[Element]) -> None:
    """Adds a patch's dependency to upstream's, with its version spelled out, since upstream may not define it."""
    identity = poms.coordinates(dependency)
    for existing in section:
        if poms.coordinates(existing) == identity:
            # Upstream has it for its tests only.
            existing[:] = [child for child in existing if child.tag != "scope"]
            return
    managed = {
        poms.coordinates(entry): poms.text_at(entry, "version")
        for pom in patched_poms
        for entry in pom.iterfind("dependencyManagement/dependencies/dependency")
    }
    if version := poms.text_at(dependency, "version") or managed.get(identity):
        dependency[:] = [child for child in dependency if child.tag != "version"]
        ElementTree.SubElement(dependency, "version").text = poms.expand(version, poms.read_properties(patched_poms))
    section.append(dependency)


def _merge_script(name: str, upstream: Mapping[str, bytes], patched: Mapping[str, bytes]) -> bytes:
    known = gradle_dependencies(name, upstream)
    added = [value for key, value in gradle_dependencies(name, patched).items() if key not in known]
    if not added:
        return upstream[name]
    # The script may declare its dependencies for other projects, and have no such configuration itself.
    lines = [
        f'if (configurations.findByName("{configuration}") != null) dependencies.add("{configuration}", {notation})'
        for configuration, notation in added
    ]
    return upstream[name] + "\n".join(["", *lines, ""]).encode()


def _catalog_entry(alias: str, texts: Mapping[str, str]) -> str:
    """Returns the coordinates that `libs.ALIAS` stands for, or an empty string."""
    for text in (text for path, text in texts.items() if path.endswith("libs.versions.toml")):
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            catalog = tomllib.loads(text)
            entry = {re.sub("[-_]", ".", key): value for key, value in catalog["libraries"].items()}[alias]
            if isinstance(entry, str):
                return entry
            version = entry.get("version", "")
            version = catalog["versions"][version["ref"]] if isinstance(version, dict) else version
            module = entry.get("module") or f"{entry['group']}:{entry['name']}"
            return f"{module}:{version}".rstrip(":")
    return ""
