"""The java recipe: Maven or Gradle builds a Java or Kotlin project, and runs its JUnit or TestNG tests."""

import json
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence

from fullbench.util.values import Value
from sandboxes.harness import Canary, Environment, Harness, ReportFormat, literal_patterns
from sandboxes.protocol import DEFAULT_PATH, Limits
from sandboxes.recipes import new_dependencies, runner_support, syntax_trees
from sandboxes.recipes.defaults import RecipeDefaults
from sandboxes.recipes.java import environment as java_environment
from sandboxes.recipes.java import interface, layout, libraries, runtime, versions
from sandboxes.recipes.java.project_builds import GRADLE, MAVEN, TOP_FILES, ProjectBuild, find_build
from sandboxes.recipes.java.runtime.build_files import UPSTREAM_FILE
from sandboxes.recipes.java.runtime.canaries import LIBRARY_FOLDERS
from sandboxes.recipes.java.runtime.runner import CANARY_SUFFIX
from sandboxes.recipes.java.runtime.sources import SUFFIXES
from sandboxes.recipes.protocol import FallbackCause, FileKind, Project

_RUNNER_PROGRAMS = (
    *("runner.py", "builds.py", "build_files.py", "canaries.py"),
    *("poms.py", "results.py", "sources.py", "tools.py"),
)
# How long a build may print nothing. The tools print a line for each test class, and none while they compile.
_SILENCE_SECONDS = {MAVEN: 180, GRADLE: 300}
_VARIABLES = {
    "PATH": f"/opt/env/bin:/opt/env/jdk/bin:{DEFAULT_PATH}",
    "JAVA_HOME": "/opt/env/jdk",
    # `mvnw` looks here for the Maven that it would otherwise download.
    "MAVEN_USER_HOME": "/opt/env/maven-home",
}
# Gradle's client, its daemon and the tests each have a JVM.
_GRADLE_LIMITS = Limits(memory_mb=6144)


class JavaRecipe(RecipeDefaults):
    """The recipe for Java and Kotlin projects. Its test runner is `runtime/runner.py`."""

    name = "java"
    toolchains: tuple[str, ...] = (f"openjdk={versions.JDKS[versions.DEFAULT_JDK]}",)
    self_test = "/opt/openjdk/bin/javac -version"
    suffixes: tuple[str, ...] = SUFFIXES
    compiles_tests = True

    def supports(self, paths: Collection[str]) -> bool:
        has_build = any(posixpath.basename(path) in TOP_FILES and layout.is_build_file(path) for path in paths)
        return has_build and any(path.endswith(SUFFIXES) and layout.classify(path) == FileKind.CODE for path in paths)

    def classify(self, path: str) -> FileKind:
        return layout.classify(path)

    def has_valid_syntax(self, path: str, content: bytes) -> bool:
        # The Kotlin grammar rejects some valid code, so there the compiler decides.
        return not path.endswith(".java") or syntax_trees.has_valid_syntax(path, content)

    def declared_dependencies(self, project: Project) -> Value:
        return java_environment.read_declared(project)

    def resolve_environment(self, project: Project) -> Environment:
        return java_environment.resolve(project)

    def harness(self, project: Project, environment: Environment) -> Harness:
        build = find_build(project)
        output_folders = _output_folders(project, build)
        return Harness(
            recipe=self.name,
            recipe_revision=1,
            environment=environment,
            variables=_VARIABLES,
            files={
                **runner_support.program_files(runtime.__name__, *_RUNNER_PROGRAMS),
                "plan.json": _runner_plan(project, build),
            },
            set_up="true",
            set_up_inputs=(),
            agent_builds=False,
            test=runner_support.program_command("runner.py"),
            report=ReportFormat.EVENTS,
            canary=Canary(file=f"NAME{CANARY_SUFFIX}", content="NAME\n", test="NAME"),
            protected=layout.protected_patterns(project, build.plugin_builds) + output_folders,
            litter=(*output_folders, ".gradle/", ".kotlin/", ".flattened-pom.xml", "hs_err_pid*.log"),
            limits=Limits() if build.tool == MAVEN else _GRADLE_LIMITS,
            test_seconds=900,
        )

    def fallback_harnesses(self, project: Project, environment: Environment, cause: FallbackCause) -> Iterator[Harness]:
        # Another JDK takes a whole online build, and most commits under which nothing fails change no behaviour.
        may_need_newer_jdk = cause == FallbackCause.NOTHING_FAILS and versions.mentions_a_jdk(project)
        if cause in (FallbackCause.SET_UP_FAILS, FallbackCause.FIX_FAILS) or may_need_newer_jdk:
            for alternative in java_environment.alternative_environments(project, environment):
                yield self.harness(project, alternative)

    def runner_settings(self, project: Project) -> Mapping[str, bytes]:
        paths = sorted(filter(layout.is_build_file, project.after))
        return {UPSTREAM_FILE: json.dumps({path: project.after[path].decode("latin-1") for path in paths}).encode()}

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        return layout.tests_for(project.after, paths, find_build(project).root)

    def added_dependencies(self, project: Project) -> list[str]:
        return new_dependencies.find_added(*map(libraries.read_libraries, (project.before, project.after)))

    def interface_notes(self, project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
        return interface.write_notes(project, code, tests)


def _runner_plan(project: Project, build: ProjectBuild) -> str:
    """Returns the text of plan.json, which tells `runtime/runner.py` about the project."""
    sources = [f"/{path}" for path in (*project.before, *project.after) if path.endswith(SUFFIXES)]
    plan = {
        "tool": build.tool,
        "root": build.root,
        "test_folders": layout.test_folders(project.after),
        "own_library_folders": [name for name in LIBRARY_FOLDERS if any(f"/{name}/" in path for path in sources)],
        "silence_seconds": _SILENCE_SECONDS[build.tool],
    }
    return json.dumps(plan)


def _output_folders(project: Project, build: ProjectBuild) -> tuple[str, ...]:
    """Returns a pattern for each module's output folder, unless the project keeps code of its own there.

    A bare `build/` or `target/` would match a package of that name too.
    """
    paths = {*project.before, *project.after}
    modules = {path.removesuffix(posixpath.basename(path)) for path in paths if layout.is_build_file(path)}
    modules |= {path[: f"/{path}".index("/src/")] for path in paths if "/src/" in f"/{path}"}
    name = "target/" if build.tool == MAVEN else "build/"
    code = [path for path in paths if name in path and layout.classify(path) == FileKind.CODE]
    folders = sorted(module + name for module in modules)
    return literal_patterns(folder for folder in folders if not any(path.startswith(folder) for path in code))
