"""The python recipe: uv for dependencies, and pytest for suites written for pytest or unittest."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from importlib.resources import files

from fullbench.util.values import Value
from sandboxes.harness import Canary, Environment, Harness, path_matcher
from sandboxes.protocol import DEFAULT_PATH, Limits
from sandboxes.recipes import watchers
from sandboxes.recipes.defaults import Ordinary
from sandboxes.recipes.protocol import FileKind, Loss, Project
from sandboxes.recipes.python import (
    dependencies,
    django_projects,
    interface,
    interpreters,
    layout,
    syntax,
)

_PACKAGING = ("/pyproject.toml", "/setup.py", "/setup.cfg")
_ONE_TEST_SECONDS = 60


class Python(Ordinary):
    name = "python"
    toolchains: tuple[str, ...] = (interpreters.DEFAULT_TOOLCHAIN, dependencies.UV_TOOLCHAIN)
    self_test = "/opt/python/bin/python --version; /opt/uv/bin/uv --version"

    def suits(self, paths: Collection[str]) -> bool:
        return any(path.endswith(".py") and layout.classify(path) == "code" for path in paths)

    def classify(self, path: str) -> FileKind:
        return layout.classify(path)

    def parses(self, path: str, content: bytes) -> bool:
        return not path.endswith(".py") or syntax.parse(content) is not syntax.UNREADABLE

    def declared(self, project: Project) -> Value:
        return dependencies.declared(project)

    def resolve(self, project: Project) -> Environment:
        return dependencies.resolve(project)

    def mended(self, environment: Environment, log: str) -> Environment | None:
        """Never needed: a project's lock is only a preference, so resolving passes over what is gone."""
        return None

    def harness(self, project: Project, environment: Environment) -> Harness:
        is_compiled, is_packaging = path_matcher(layout.COMPILED), path_matcher(_PACKAGING)
        compiled = any(is_compiled(path) and layout.classify(path) == "code" for path in project.after)
        packaged = any(map(is_packaging, [*project.before, *project.after]))
        version = re.search(r"\d+(\.\d+)*", project.tag)
        django = django_projects.settings_module(project.after)
        pretend = ("SETUPTOOLS_SCM_PRETEND_VERSION", "PDM_BUILD_SCM_VERSION", "POETRY_DYNAMIC_VERSIONING_BYPASS")
        return Harness(
            recipe=self.name,
            recipe_revision=2,
            environment=environment,
            variables={
                "PATH": f"/opt/env/bin:/opt/project/bin:{DEFAULT_PATH}",
                "VIRTUAL_ENV": "/opt/env",
                "PYTHONHASHSEED": "0",
                **dict.fromkeys(pretend, version[0] if version else "0.0.1"),
                **({django_projects.VARIABLE: django} if django else {}),
                **({"BUILDER": "/opt/builder"} if compiled else {}),
            },
            files={
                "runner.py": files(__package__).joinpath("runner.py").read_text(encoding="utf-8"),
                "watch.py": watchers.harness_files()["watch.py"],
                "plugins.txt": "\n".join(layout.pytest_plugins(project.after)),
            },
            set_up=dependencies.set_up_script(compiled) if packaged else "true",
            set_up_inputs=_PACKAGING + (layout.COMPILED if compiled else ()),
            agent_builds=compiled,
            test=("python", "/fullbench/runner.py", layout.settings_copy(project.after)[0], str(_ONE_TEST_SECONDS)),
            report="events",
            canary=Canary(file="test_NAME.py", content="def test_NAME():\n    assert not 'NAME'\n", test="test_NAME"),
            protected=layout.protected(project),
            litter=("__pycache__/", "*.pyc", "*.egg-info/", ".*_cache/", ".hypothesis/", ".coverage", ".venv/"),
            limits=Limits(),
            test_seconds=600,
        )

    def second_tries(self, project: Project, environment: Environment, loss: Loss) -> Iterator[Harness]:
        return (self.harness(project, other) for other in dependencies.alternatives(project, environment, loss))

    def runner_settings(self, project: Project) -> Mapping[str, bytes]:
        return dict([layout.settings_copy(project.after)])

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        return layout.tests_for(project.after, paths)

    def interface(self, project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
        return interface.notes(project, code, tests)
