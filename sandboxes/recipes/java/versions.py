"""Chooses the JDK and the version of Maven or Gradle for a build."""

import re
from collections.abc import Iterator
from datetime import date
from xml.etree.ElementTree import Element

from sandboxes.builds.errors import BuildFailed
from sandboxes.recipes.java.project_builds import GRADLE, MAVEN, ProjectBuild
from sandboxes.recipes.java.runtime import poms
from sandboxes.recipes.project_files import new_lines
from sandboxes.recipes.protocol import Project

# The conda-forge version of each long-term release. A build that names another release gets the next of these.
JDKS = {8: "8.0.472", 11: "11.0.30", 17: "17.0.18", 21: "21.0.10", 25: "25.0.2"}
DEFAULT_JDK = 17
# Maven comes with popular libraries, and any of them may be the project under test. So a commit gets a Maven that was
# out before it. Each date is a little after that version's release.
_MAVENS = {
    "3.6.3": date(2019, 12, 1),
    "3.8.6": date(2022, 7, 1),
    "3.9.6": date(2024, 1, 1),
    "3.9.9": date(2024, 9, 1),
    "3.9.11": date(2025, 8, 1),
}
# The first Gradle that runs on each JDK.
_FIRST_GRADLE = {8: (2, 0), 11: (5, 0), 17: (7, 3), 21: (8, 5), 25: (9, 1)}
_OLDEST_GRADLE = (6, 0)
# A profile that names a newer release is there to try out the latest JDK.
_NEWEST_RELEASE_IN_PROFILE = 17

_RELEASE = r"(?:1[._])?(\d{1,2})(?!\d)"
_MAVEN_RELEASE_TAG = re.compile(
    r"(?:maven\.compiler\.|kotlin\.compiler\.)?(?:source|target|release|test(?:Source|Target|Release)|jvmTarget)"
    r"|(?:java|jdk)[.-]?[vV]ersion"
)
_GRADLE_RELEASE = re.compile(
    r"(?:JavaLanguageVersion\.of\(|jvmToolchain\(|JavaVersion\.VERSION_|JvmTarget\.JVM_|\brelease(?:\.set\(| ?= ?)"
    r"|(?:(?:source|target)Compatibility|jvmTarget|toolchainVersion|(?m:^)(?:java|jdk|jvm)(?:Version)?) ?=? ?)"
    rf"""["']?{_RELEASE}"""
)
# A comparison names a release that the build may run on, and not one that it needs.
_GRADLE_CONDITION = re.compile(r"(?m)^(?:.*(?:JavaVersion\.current|isCompatibleWith|canCompileOrRun)|[ \t]*//).*$")
_JDK_MENTION = re.compile(r"Jre|JRE|Runtime\.version|(?i:(?:java|jdk)[-_. ]?(?:\d|version|specification))")


def usable_jdks(build: ProjectBuild) -> list[int]:
    """Returns the JDKs that can run a build, oldest first. The first is the release that the build names.

    Raises BuildFailed if the build needs a JDK or a Gradle that Fullbench does not offer.
    """
    named = [*_maven_releases(build)] if build.tool == MAVEN else [*_gradle_releases(build)]
    named += map(int, re.findall(rf"\A\D{{0,20}}{_RELEASE}", build.read(".java-version")))
    named += map(int, re.findall(rf"(?m)^java={_RELEASE}", build.read(".sdkmanrc")))
    lowest, highest = _tool_bounds(build)
    needed = max([*named, lowest]) if named else max(lowest, min(DEFAULT_JDK, highest))
    jdks = [jdk for jdk in JDKS if jdk >= needed]
    if not jdks:
        raise BuildFailed(f"error: the build needs JDK {needed}, and the newest that Fullbench has is {max(JDKS)}.")
    # Gradle may compile for a newer release than it runs on. Then the JDK that it runs on is the only one to try.
    return [jdk for jdk in jdks if jdk <= highest] or [max(jdk for jdk in JDKS if jdk <= max(highest, min(JDKS)))]


def mentions_a_jdk(project: Project) -> bool:
    """Tells whether a commit's new lines or its files' paths speak of a Java version, as src/main/java11 does."""
    paths = [*project.code, *project.tests]
    return bool(_JDK_MENTION.search("\n".join([*paths, new_lines(project, paths)])))


def maven_distributions(build: ProjectBuild, day: date) -> list[str]:
    """Returns the paths in the Maven index of the distributions to try: the wrapper's version, then the date's."""
    oldest = next(iter(_MAVENS))
    versions = [next((version for version in reversed(_MAVENS) if _MAVENS[version] <= day), oldest)]
    wrapper = re.search(r"apache-maven-(3\.[6-9]\.\d+|3\.\d\d\.\d+)-bin", build.wrapper_property("distributionUrl"))
    if wrapper:
        versions.insert(0, wrapper[1])
    return [f"org/apache/maven/apache-maven/{version}/apache-maven-{version}-bin.tar.gz" for version in versions]


def gradle_toolchain(jdk: int) -> str:
    """Returns the conda-forge package that runs a Gradle build which has no wrapper."""
    return "gradle=8.11.1" if jdk <= 21 else "gradle=9.3.1"


def _tool_bounds(build: ProjectBuild) -> tuple[int, int]:
    """Returns the oldest and the newest JDK that the build's tool, or its enforcer rule, allows."""
    if build.tool == GRADLE:
        match = re.search(r"gradle-(\d{1,3})\.(\d{1,3})", build.wrapper_property("distributionUrl"))
        if not match:
            return min(JDKS), max(JDKS)
        version = (int(match[1]), int(match[2]))
        if version < _OLDEST_GRADLE:
            raise BuildFailed(f"error: the wrapper names {match[0]}, and Fullbench needs Gradle 6.0 or later.")
        return 17 if version >= (9, 0) else 8, max(jdk for jdk in JDKS if _FIRST_GRADLE[jdk] <= version)
    properties = poms.read_properties(build.poms)
    for pom in reversed(build.poms):
        rule = poms.expand(poms.text_at(pom, "build//requireJavaVersion/version"), properties)
        if match := re.match(rf"[\[(]?{_RELEASE}[\d.]*(?:, ?{_RELEASE}[\d.]*([)\]])$)?", rule):
            return int(match[1]), int(match[2]) - (match[3] == ")") if match[2] else max(JDKS)
    return min(JDKS), max(JDKS)


def _maven_releases(build: ProjectBuild) -> Iterator[int]:
    shared_properties = poms.read_properties(build.poms)
    for pom in build.poms:
        properties = shared_properties | poms.read_properties([pom])
        yield from _releases_in(pom, properties)
        for profile in pom.iterfind("profiles/profile"):
            if profile.find("activation/jdk") is not None or poms.text_at(profile, "id") in build.profiles:
                releases = _releases_in(profile, properties)
                yield from (release for release in releases if release <= _NEWEST_RELEASE_IN_PROFILE)


def _releases_in(owner: Element, properties: dict[str, str]) -> Iterator[int]:
    """Yields the releases that the properties and compiler settings of a POM, or of one profile, name."""
    settings = list(owner.iterfind("properties/*"))
    for plugin in owner.iterfind("build//plugin"):
        if poms.text_at(plugin, "artifactId") in ("maven-compiler-plugin", "kotlin-maven-plugin"):
            settings += plugin.iterfind(".//configuration/*")
    for setting in settings:
        value = re.fullmatch(_RELEASE, poms.expand((setting.text or "").strip(), properties))
        if value and _MAVEN_RELEASE_TAG.fullmatch(setting.tag):
            # JDK 8 has no --release option.
            yield max(int(value[1]), 9) if setting.tag.lower().endswith("release") else int(value[1])


def _gradle_releases(build: ProjectBuild) -> Iterator[int]:
    for path in build.definition:
        if path.endswith((".gradle", ".kts", ".kt", ".groovy", ".properties", ".toml")):
            text = _GRADLE_CONDITION.sub("", build.definition[path].decode(errors="replace"))
            for match in _GRADLE_RELEASE.finditer(text):
                yield max(int(match[1]), 9) if match[0].startswith("release") else int(match[1])
