"""The python recipe: uv installs the dependencies, and pytest runs suites written for pytest or unittest."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from fullbench.util.values import Value
from sandboxes.harness import Canary, Environment, Harness, ReportFormat, path_matcher
from sandboxes.protocol import DEFAULT_PATH, Limits
from sandboxes.recipes import syntax_trees, watchers
from sandboxes.recipes.defaults import RecipeDefaults
from sandboxes.recipes.project_files import read_resource
from sandboxes.recipes.protocol import FallbackCause, FileKind, Project
from sandboxes.recipes.python import (
    dependencies,
    django_projects,
    interface,
    interpreters,
    layout,
    runtime,
    rust_extensions,
    syntax,
)

_PACKAGING_FILES = ("/pyproject.toml", "/setup.py", "/setup.cfg")
_SINGLE_TEST_SECONDS = 60
# A sandbox has no git history, so each of these tells a build backend the version that it would have read there.
_VERSION_VARIABLES = ("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "POETRY_DYNAMIC_VERSIONING_BYPASS")


class PythonRecipe(RecipeDefaults):
    """The recipe for Python projects. Its test runner is `runtime/runner.py`."""

    name = "python"
    toolchains: tuple[str, ...] = (interpreters.DEFAULT_TOOLCHAIN, dependencies.UV_TOOLCHAIN)
    self_test = "/opt/python/bin/python --version; /opt/uv/bin/uv --version"
    suffixes: tuple[str, ...] = (".py",)

    def supports(self, paths: Collection[str]) -> bool:
        kinds = {layout.classify(path) for path in paths if path.endswith(".py")}
        # An extension that is all Rust has only its tests in Python.
        return FileKind.CODE in kinds or (
            FileKind.TEST in kinds and "pyproject.toml" in paths and "Cargo.toml" in paths
        )

    def classify(self, path: str) -> FileKind:
        return layout.classify(path)

    def has_valid_syntax(self, path: str, content: bytes) -> bool:
        if path.endswith(".rs"):
            return syntax_trees.has_valid_syntax(path, content)
        return not path.endswith(".py") or syntax.parse(content) is not syntax.UNPARSABLE

    def declared_dependencies(self, project: Project) -> Value:
        return dependencies.read_declared(project)

    def resolve_environment(self, project: Project) -> Environment:
        # A project's lock is only a preference here, so a withdrawn package is skipped without `drop_unfetchable`.
        return dependencies.resolve(project)

    def harness(self, project: Project, environment: Environment) -> Harness:
        has_rust = rust_extensions.has_rust_extension(project)
        has_extensions = has_rust or layout.has_extensions(project.after)
        build_inputs = layout.EXTENSION_SOURCES + (rust_extensions.BUILD_INPUTS if has_rust else ())
        is_packaged = any(map(path_matcher(_PACKAGING_FILES), [*project.before, *project.after]))
        settings_file, _ = layout.pytest_settings(project.after)
        return Harness(
            recipe=self.name,
            recipe_revision=3,
            environment=environment,
            variables=_variables(project, has_extensions, has_rust),
            files={
                "runner.py": read_resource(runtime.__name__, "runner.py"),
                # This folder is first on the tests' path, so the name must be one that no project has.
                "fullbench_bytecode_cache.py": read_resource(runtime.__name__, "bytecode_cache.py"),
                "watch.py": watchers.harness_files()["watch.py"],
                "plugins.txt": "\n".join(layout.pytest_plugins(project.after)),
            },
            set_up=dependencies.set_up_script(has_extensions) if is_packaged else "true",
            set_up_inputs=_PACKAGING_FILES + (build_inputs if has_extensions else ()),
            agent_builds=has_extensions,
            test=("python", "/fullbench/runner.py", settings_file, str(_SINGLE_TEST_SECONDS)),
            report=ReportFormat.EVENTS,
            canary=Canary(file="test_NAME.py", content="def test_NAME():\n    assert not 'NAME'\n", test="test_NAME"),
            protected=layout.protected_patterns(project),
            litter=("__pycache__/", "*.pyc", "*.egg-info/", ".*_cache/", ".hypothesis/", ".coverage", ".venv/"),
            limits=Limits(),
            test_seconds=600,
            advice=rust_extensions.ADVICE if has_rust else "",
        )

    def fallback_harnesses(self, project: Project, environment: Environment, cause: FallbackCause) -> Iterator[Harness]:
        for alternative in dependencies.alternative_environments(project, environment, cause):
            yield self.harness(project, alternative)

    def runner_settings(self, project: Project) -> Mapping[str, bytes]:
        name, content = layout.pytest_settings(project.after)
        return {name: content}

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        return layout.tests_for(project.after, paths)

    def added_dependencies(self, project: Project) -> list[str]:
        return dependencies.added_packages(project)

    def interface_notes(self, project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
        return interface.write_notes(project, code, tests)


def _variables(project: Project, has_extensions: bool, has_rust: bool) -> dict[str, str]:
    variables = {
        "PATH": f"/opt/env/bin:/opt/project/bin:{DEFAULT_PATH}",
        "VIRTUAL_ENV": "/opt/env",
        "PYTHONHASHSEED": "0",
    }
    version = re.search(r"\d+(\.\d+)*", project.tag)
    variables |= dict.fromkeys(_VERSION_VARIABLES, version[0] if version else "0.0.1")
    if django_settings := django_projects.settings_module(project.after):
        variables[django_projects.SETTINGS_VARIABLE] = django_settings
    if has_extensions:
        variables["BUILDER"] = "/opt/builder"
    if has_rust:
        variables |= rust_extensions.VARIABLES
        variables["PATH"] = f"/opt/env/bin:/opt/project/bin:/opt/builder/bin:/opt/rust/bin:{DEFAULT_PATH}"
    return variables
