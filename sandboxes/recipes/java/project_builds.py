"""Finds the Maven or Gradle build that runs a commit's tests, and reads what its files say about the project."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element

from fullbench.util import url_credentials
from sandboxes.builds.errors import BuildFailed
from sandboxes.recipes.java import layout
from sandboxes.recipes.java.runtime import poms
from sandboxes.recipes.java.runtime.sources import SUFFIXES
from sandboxes.recipes.project_files import read_text
from sandboxes.recipes.protocol import Project

MAVEN = "maven"
GRADLE = "gradle"

_GRADLE_SETTINGS = ("settings.gradle", "settings.gradle.kts")
_GRADLE_SCRIPTS = ("build.gradle", "build.gradle.kts")
TOP_FILES = ("pom.xml", *_GRADLE_SETTINGS, *_GRADLE_SCRIPTS)
_TOOL_FOLDERS = {MAVEN: (".mvn/",), GRADLE: ("gradle/", "buildSrc/", "build-logic/")}
_GRADLE_VERSION = re.compile(r"""(?m)^[ \t]*(?:project\.)?(?:version|VERSION_NAME)[ \t=]{1,80}["']?(\d[\w.-]*)""")


@dataclass(frozen=True)
class ProjectBuild:
    """One build in a tree."""

    files: Mapping[str, bytes]
    tool: str
    # The folder in which the tool is started. It ends with a slash, unless it is the top of the tree and so is empty.
    root: str
    # The Maven profiles that add the module with the commit's tests.
    profiles: tuple[str, ...] = ()

    @cached_property
    def definition(self) -> dict[str, bytes]:
        """The files that define the build, by path: its POMs or scripts, and its tool's own folders."""
        folders = (*(self.root + folder for folder in _TOOL_FOLDERS[self.tool]), *self.plugin_builds)
        return {
            path: self.files[path]
            for path in sorted(self.files)
            if path.startswith(folders)
            or (path.startswith(self.root) and layout.is_build_file(path) and _tool_of(path) == self.tool)
        }

    @cached_property
    def poms(self) -> list[Element]:
        """The build's well-formed POMs, with the root's last."""
        paths = sorted((path for path in self.definition if path.endswith("pom.xml")), key=len, reverse=True)
        return [pom for path in paths if (pom := poms.parse(self.definition[path])) is not None]

    @cached_property
    def plugin_builds(self) -> list[str]:
        """The folders of the included Gradle builds that make plug-ins."""
        settings = "\n".join(self.read(name) for name in _GRADLE_SETTINGS) if self.tool == GRADLE else ""
        names = re.findall(r"""includeBuild[ (]+["']([\w./-]+)["']""", settings)
        folders = [f"{posixpath.normpath(self.root + name)}/" for name in names]
        scripts = {
            folder: "".join(read_text(self.files, folder + name) for name in _GRADLE_SCRIPTS) for folder in folders
        }
        return [folder for folder in folders if re.search(r"kotlin-dsl|-gradle-plugin\b", scripts[folder])]

    @property
    def version(self) -> str:
        """The project's version as its build files give it, or an empty string."""
        if self.tool == GRADLE:
            match = _GRADLE_VERSION.search("\n".join(map(self.read, ("gradle.properties", *_GRADLE_SCRIPTS))))
            return match[1] if match else ""
        if not self.poms:
            return ""
        version = poms.expand(poms.text_at(self.poms[-1], "version"), poms.read_properties(self.poms))
        return "" if "$" in version else version

    @property
    def repositories(self) -> list[str]:
        """The URLs of the repositories that the POMs name for dependencies and plug-ins, with no logins."""
        properties = poms.read_properties(self.poms)
        paths = (".//repositories/repository/url", ".//pluginRepositories/pluginRepository/url")
        elements = [element for pom in self.poms for path in paths for element in pom.iterfind(path)]
        urls = {poms.expand((element.text or "").strip(), properties) for element in elements}
        return sorted(
            url_credentials.strip_credentials(url) for url in urls if re.fullmatch(r"https?://[\w.:@/~%-]+", url)
        )

    def read(self, name: str) -> str:
        """Returns the text of a file in the build's folder, or an empty string."""
        return read_text(self.files, self.root + name)

    def wrapper_property(self, name: str) -> str:
        """Returns a property of the tool's wrapper, such as distributionUrl, or an empty string."""
        path = (
            ".mvn/wrapper/maven-wrapper.properties"
            if self.tool == MAVEN
            else "gradle/wrapper/gradle-wrapper.properties"
        )
        match = re.search(rf"(?m)^[ \t]*{name}[ \t]*[=:][ \t]*(\S+)", self.read(path))
        return match[1].replace("\\", "") if match else ""


def find_build(project: Project) -> ProjectBuild:
    """Returns the build that holds the commit's tests, or else the topmost build. Raises BuildFailed if there is none.

    Where a folder has both a POM and Gradle scripts, Maven is used.
    """
    files = project.after
    tops = [path for path in files if posixpath.basename(path) in TOP_FILES and layout.is_build_file(path)]
    tests = sorted(project.tests, key=lambda path: not path.endswith(SUFFIXES))
    for path in [*tests, *sorted(tops, key=lambda path: (path.count("/"), path))]:
        folders = [_as_root(folder) for folder in PurePosixPath(path).parents]
        for position, folder in enumerate(folders):
            if f"{folder}pom.xml" in tops:
                return _maven_build(files, folders[position:])
            if any(folder + name in tops for name in TOP_FILES):
                return _gradle_build(files, folders[position:])
    raise BuildFailed("error: the repository has no pom.xml, build.gradle or build.gradle.kts.")


def _maven_build(files: Mapping[str, bytes], folders: list[str]) -> ProjectBuild:
    """Returns the outermost build that has the module in the first of `folders`. The others are the folders above."""
    root = folders[0]
    profiles = []
    for folder in folders[1:]:
        pom = poms.parse(files.get(f"{folder}pom.xml", b""))
        if pom is None:
            continue
        for owner in (pom, *pom.iterfind("profiles/profile")):
            names = [(module.text or "").strip().removesuffix("pom.xml") for module in owner.iterfind("modules/module")]
            if root in (_as_root(posixpath.normpath(folder + name)) for name in names):
                root = folder
                profiles += [] if owner is pom else [poms.text_at(owner, "id") or "default"]
                break
    return ProjectBuild(files, MAVEN, root, tuple(profiles))


def _gradle_build(files: Mapping[str, bytes], folders: list[str]) -> ProjectBuild:
    with_settings = (folder for folder in folders if any(folder + name in files for name in _GRADLE_SETTINGS))
    return ProjectBuild(files, GRADLE, next(with_settings, folders[0]))


def _as_root(folder: PurePosixPath | str) -> str:
    return "" if str(folder) == "." else f"{folder}/"


def _tool_of(build_file: str) -> str:
    return MAVEN if build_file.endswith("pom.xml") else GRADLE
