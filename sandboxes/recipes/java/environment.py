"""Locks a JVM project's dependencies: builds it once online, and records each file that the build downloads."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from fullbench.util import url_credentials
from fullbench.util.values import Value, digest_of
from sandboxes.builds import bundles, environments
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Environment
from sandboxes.recipes import runner_support
from sandboxes.recipes.java import layout, runtime, versions
from sandboxes.recipes.java.project_builds import GRADLE, MAVEN, ProjectBuild, find_build
from sandboxes.recipes.java.runtime import poms
from sandboxes.recipes.java.runtime.sources import SUFFIXES
from sandboxes.recipes.project_files import read_resource
from sandboxes.recipes.protocol import DROPPED_PACKAGES_FILE, FileKind, Project
from sandboxes.recipes.python.interpreters import DEFAULT_TOOLCHAIN as PYTHON_TOOLCHAIN

_INSTALL_PROGRAMS = ("install.py", "downloads.py", "tools.py", "builds.py", "sources.py")
_RESOLVE_PROGRAMS = ("resolve.py", "mirror.py", "releases.py")
_TOOL_FILES = {MAVEN: ("java.sh", "mvn.sh", "MavenExtension.java"), GRADLE: ("java.sh", "gradle.sh", "init.gradle")}
_MAX_LOCK_BYTES = 32 * 2**20
# Locking runs no test, so it does without large files of test data and docs.
_MAX_DATA_FILE_BYTES = 2**20
_MAX_JDKS_TRIED = 3
# How the compiler, a plug-in or a library says that the JDK may be too old.
_NEEDS_NEWER_JDK = re.compile(
    r"class file (?:has wrong )?version|UnsupportedClassVersion|invalid (?:flag|target release|source release)"
    r"|release version \d+ not supported|Unrecognized (?:VM )?option|compatible with (?:Java|JVM)|cannot find symbol"
    r"|(?i:requires? (?:at least )?(?:a )?(?:Java|JDK|JVM))|Could not find the selected project"
)


class DeclaredDependencies(Value):
    """What decides a JVM project's environment."""

    tool: str
    root: str
    profiles: tuple[str, ...]
    jdk: int
    # The digests of the build's files, after the commit and before it.
    definitions: tuple[str, ...]
    # Gradle has separate dependencies for each source set. These hold the commit's tests, and are not named `test`.
    source_sets: tuple[str, ...]


def read_declared(project: Project) -> DeclaredDependencies:
    """Returns what decides a commit's environment. Raises BuildFailed if the project has no usable build."""
    build = find_build(project)
    folders = {layout.test_folder(path) for path in project.tests} if build.tool == GRADLE else set()
    return DeclaredDependencies(
        tool=build.tool,
        root=build.root,
        profiles=build.profiles,
        jdk=versions.usable_jdks(build)[0],
        definitions=tuple(dict.fromkeys(_digest(each) for each in (build, replace(build, files=project.before)))),
        source_sets=tuple(sorted(folder for folder in folders if not folder.endswith("src/test/"))),
    )


def resolve(project: Project) -> Environment:
    """Returns the environment on the JDK that the build names, or on a newer one if that is too old to run the build.

    Raises BuildFailed.
    """
    build = find_build(project)
    named, *newer = versions.usable_jdks(build)
    choices = [named, *(jdk for jdk in newer if jdk >= versions.DEFAULT_JDK)][:_MAX_JDKS_TRIED]
    for jdk in choices:
        try:
            return _resolve_on(jdk, project, build)
        except BuildFailed as error:
            failure = error
        if not _NEEDS_NEWER_JDK.search(str(failure)):
            # If an earlier choice was too old, this one may be too new.
            skipped = [other for other in newer if other < jdk and other not in choices]
            if environment := _resolve_on_any(skipped, project, build):
                return environment
            break
    raise failure


def alternative_environments(project: Project, tried: Environment) -> Iterator[Environment]:
    """Yields the environment on one newer JDK, if the build allows one. A bug or a test may show only there."""
    build = find_build(project)
    current = next((jdk for jdk, version in versions.JDKS.items() if f"openjdk={version}" in tried.toolchains), 0)
    newer = [jdk for jdk in versions.usable_jdks(build) if jdk > current]
    preferred = [jdk for jdk in newer if jdk >= versions.DEFAULT_JDK][:1]
    skipped = [jdk for jdk in newer if jdk < versions.DEFAULT_JDK]
    if environment := _resolve_on_any([*preferred, *skipped], project, build):
        yield environment


def _resolve_on_any(jdks: Sequence[int], project: Project, build: ProjectBuild) -> Environment | None:
    """Returns the environment on the first of these JDKs that builds the project, or None if none does."""
    for jdk in jdks:
        with suppress(BuildFailed):
            return _resolve_on(jdk, project, build)
    return None


def _resolve_on(jdk: int, project: Project, build: ProjectBuild) -> Environment:
    request = _request(project, build)
    toolchains = [f"openjdk={versions.JDKS[jdk]}", PYTHON_TOOLCHAIN]
    if not request["distributions"]:
        toolchains.append(versions.gradle_toolchain(jdk))
    programs = runner_support.program_files(runtime.__name__, *_INSTALL_PROGRAMS)
    programs |= {name: read_resource(runtime.__name__, name) for name in _TOOL_FILES[build.tool]}
    base_build = replace(build, files=project.before)
    trees = _files_to_build("after", project.after)
    if base_build.definition and base_build.definition != build.definition:
        trees |= _files_to_build("before", project.before)
    files = {
        **programs,
        **runner_support.program_files(runtime.__name__, *_RESOLVE_PROGRAMS),
        **bundles.pack_files(trees),
        "request.json": json.dumps(request),
    }
    with environments.run_online_build("base", toolchains, files, _script("resolve.py", unpacks=True)) as sandbox:
        locked = (sandbox.read("lock.json", _MAX_LOCK_BYTES) or b"").decode(errors="replace")
    lock = {**programs, "lock.json": locked}
    if missing := _describe_missing(locked):
        lock[DROPPED_PACKAGES_FILE] = missing
    if build.tool == GRADLE:
        # An agent can read what Gradle makes of these, so they are the base tree's.
        lock |= bundles.pack_files(base_build.definition)
    script = _script("install.py", unpacks=build.tool == GRADLE)
    return Environment(image="base", toolchains=tuple(toolchains), build_toolchains=(), lock=lock, script=script)


def _request(project: Project, build: ProjectBuild) -> dict[str, object]:
    """Returns what `runtime/resolve.py` needs to know about the commit and its build."""
    wrapper_url = build.wrapper_property("distributionUrl")
    if build.tool == MAVEN:
        distributions = versions.maven_distributions(build, project.date.date())
    else:
        distributions = [url_credentials.strip_credentials(wrapper_url)] if re.match("https?://", wrapper_url) else []
    has_checksum = build.tool == GRADLE and distributions
    return {
        "tool": build.tool,
        "root": build.root,
        "distributions": distributions,
        "distribution_sha256": build.wrapper_property("distributionSha256Sum") if has_checksum else "",
        "maven_wrapper_url": wrapper_url if build.tool == MAVEN else "",
        "maven_options": [f"--activate-profiles={','.join(build.profiles)}"] if build.profiles else [],
        "repositories": build.repositories,
        "artifacts": [poms.text_at(pom, "artifactId") for pom in build.poms],
        "version": build.version,
        "tag": project.tag,
        "code": [path for path in project.after if path.endswith(SUFFIXES) and _is_code(path)],
        "tests": layout.tests_for(project.after, project.tests, build.root),
    }


def _is_code(path: str) -> bool:
    return layout.classify(path) == FileKind.CODE


def _files_to_build(folder: str, files: Mapping[str, bytes]) -> dict[str, bytes]:
    return {
        f"{folder}/{path}": content
        for path, content in files.items()
        if len(content) <= _MAX_DATA_FILE_BYTES or _is_code(path) or path.endswith((".jar", *SUFFIXES))
    }


def _describe_missing(locked: str) -> str:
    """Says which modules a lock leaves out, and which snapshots it replaces. Returns an empty string if none.

    Raises BuildFailed if the project's build damaged the lock.
    """
    try:
        lock = json.loads(locked)
        modules = [str(module) for module in lock["left_out"]]
        replaced = [path for path, entry in lock["files"].items() if "release_path" in entry]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BuildFailed("error: the build left no readable list of its dependencies.") from None
    parts = []
    if modules:
        parts.append(f"the dependencies of the modules {', '.join(modules)}, which did not build")
    if snapshots := sorted({PurePosixPath(path).stem for path in replaced}):
        parts.append(f"{', '.join(snapshots)}, for which it has the release of the same version")
    return "; ".join(parts)


def _script(program: str, unpacks: bool) -> str:
    command = " ".join(runner_support.program_command(program))
    return f"{bundles.UNPACK_SCRIPT}\n{command}" if unpacks else command


def _digest(build: ProjectBuild) -> str:
    return digest_of({path: hashlib.sha256(content).hexdigest() for path, content in build.definition.items()})
