"""The node recipe: npm, pnpm or yarn for dependencies, and jest, vitest, mocha or node:test for tests."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

from pygments.lexers.javascript import TypeScriptLexer
from pygments.token import Punctuation

from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Canary, Environment, Harness
from sandboxes.protocol import DEFAULT_PATH, Limits
from sandboxes.recipes import watchers
from sandboxes.recipes.defaults import Ordinary
from sandboxes.recipes.node import dependencies, interface, layout, scripts
from sandboxes.recipes.node import environment as node_environment
from sandboxes.recipes.node.dependencies import Declared
from sandboxes.recipes.node.environment import read_script
from sandboxes.recipes.protocol import FileKind, Loss, Project
from sandboxes.workbench.base import BASE_TREE_VARIABLE

# Seconds that a runner may go without a result. jest and vitest first compile all that a file imports.
_PATIENCE = {"jest": 120, "vitest": 120, "mocha": 60, "node": 60}
_REPORTERS = {"jest": "jest.cjs", "vitest": "vitest.mjs", "mocha": "mocha.cjs", "node": "node.cjs"}
_UPSTREAM_FIELDS = ("scripts", "jest", "mocha", "babel", "vitest")
_START = re.compile(r"(?<![^/])(?:test|spec)[-_](?=[^/]+$)")
_THROWS = '("NAME", () => { throw new Error("NAME"); })'
_CANARIES = {
    "jest": f"test{_THROWS};",
    "vitest": f'import {{ test }} from "vitest";\ntest{_THROWS};',
    "mocha": f"(globalThis.it || globalThis.test){_THROWS};",
    "node": f'import("node:test").then((runner) => runner.test{_THROWS});',
}


class Node(Ordinary):
    name = "node"
    toolchains: tuple[str, ...] = (f"nodejs={dependencies.DEFAULT_NODE}",)
    self_test = "echo Node $(/opt/nodejs/bin/node --version)"

    def suits(self, paths: Collection[str]) -> bool:
        return "package.json" in paths

    def classify(self, path: str) -> FileKind:
        return layout.classify(path)

    def parses(self, path: str, content: bytes) -> bool:
        """As far as its brackets show."""
        tokens = TypeScriptLexer().get_tokens_unprocessed(content.decode(errors="replace"))
        signs = Counter(value for _, kind, value in tokens if kind is Punctuation)
        return all(signs[opening] == signs[closing] for opening, closing in ("()", "[]", "{}"))

    def declared(self, project: Project) -> Declared:
        if not layout.manifest(project.after):
            raise BuildFailed("The repository has no readable package.json at its top.")
        _runners(project)
        return node_environment.declared(project)

    def resolve(self, project: Project) -> Environment:
        return node_environment.resolve(project)

    def mended(self, environment: Environment, log: str) -> Environment | None:
        return node_environment.mended(environment, log)

    def harness(self, project: Project, environment: Environment) -> Harness:
        return self._harness(
            project, environment, scripts.required_build_command(project.after, _runners(project)[0].folder)
        )

    def second_tries(self, project: Project, environment: Environment, loss: Loss) -> Iterator[Harness]:
        """Building and checking types are slow, so they are done only where the tests turn out to need them."""
        runner = _runners(project)[0]
        needed = scripts.required_build_command(project.after, runner.folder)
        if loss == "fix_fails" and (build := scripts.any_build(project.after, runner.folder) or needed):
            # A build that ends in an error even upstream may still have made all that the tests need.
            yield self._harness(project, environment, f"({build}) || true")
        if loss != "unbuilt" and runner.name == "vitest" and scripts.checks_types(project.after):
            yield self._harness(project, environment, needed, check_types=True)
        for other in node_environment.alternatives(project, environment, loss):
            yield self.harness(project, other)

    def _harness(self, project: Project, environment: Environment, build: str, check_types: bool = False) -> Harness:
        runners = _runners(project)
        runner = runners[0]
        plan = {
            "runners": [each.as_json() for each in runners],
            "checkTypes": check_types,
            "patience": _PATIENCE[runner.name] * (3 if check_types else 1),
            "suite": _within(runners, layout.test_modules(project.after)),
        }
        set_up = "node /fullbench/modules.cjs link"
        if build:
            # Where the tree before the fix does not build, its tests fail, which is all that is asked of it.
            set_up += f'\nnode /fullbench/modules.cjs restoreSettings\n({build}) || test -n "${BASE_TREE_VARIABLE}"'
        protected = (
            each for one in runners for each in layout.protected_patterns(project.after, one.folder, one.arguments)
        )
        # A runner may know its tests by how their names start.
        start = next((found[0] for path in project.tests if (found := _START.search(path))), "")
        programs = dict.fromkeys(f"/work/{folder}node_modules/.bin" for folder in (runner.folder, ""))
        runner_files = ("runner.cjs", "events.cjs", _REPORTERS[runner.name])
        return Harness(
            recipe=self.name,
            recipe_revision=3,
            environment=environment,
            variables={
                "PATH": ":".join([*programs, "/opt/nodejs/bin:/opt/builder/bin", DEFAULT_PATH]),
                "CI": "1",
                "NPM_CONFIG_UPDATE_NOTIFIER": "false",
                # Or pnpm would go looking for another pnpm, or install again, with no network.
                "npm_config_manage_package_manager_versions": "false",
                "pnpm_config_verify_deps_before_run": "false",
            },
            files={
                **{name: read_script(name) for name in runner_files},
                **watchers.harness_files(),
                "runner.json": json.dumps(plan),
                **settings_files(project),
            },
            set_up=set_up,
            set_up_inputs=("*",) if build else (),
            agent_builds=True,
            test=("node", "/fullbench/runner.cjs"),
            report="events",
            canary=Canary(file=f"{start}NAME.LIKE", content=f"// @ts-nocheck\n{_CANARIES[runner.name]}\n", test="NAME"),
            protected=tuple(dict.fromkeys(protected)),
            litter=("node_modules", "/coverage/", "*.tsbuildinfo", ".nyc_output/"),
            limits=Limits(),
            test_seconds=600,
        )

    def runner_settings(self, project: Project) -> Mapping[str, bytes]:
        """None, since runner.cjs puts upstream's back into each manifest."""
        return {}

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        return _within(_runners(project), layout.tests_for(project.after, paths))

    def interface(self, project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
        return interface.notes(project, code, tests)


def settings_files(project: Project) -> dict[str, str]:
    """Returns the files with which `modules.cjs restoreSettings` puts upstream's scripts and runner settings back."""
    manifests = layout.all_manifests(project.after)
    upstream = {path: _settings_in(layout.manifest(project.after, path)) for path in manifests}
    settings = json.dumps({"fields": _UPSTREAM_FIELDS, "upstream": upstream})
    return {"modules.cjs": read_script("modules.cjs"), "settings.json": settings}


def _runners(project: Project) -> list[scripts.Runner]:
    if not (runners := scripts.runners(project.after, project.tests)):
        raise BuildFailed("The project's tests are run by none of jest, vitest, mocha and node:test.")
    own = layout.tests_for(project.after, project.tests) if runners[0].folder else []
    if beyond := sorted(set(own).intersection(project.tests).difference(_within(runners, own))):
        raise BuildFailed(f"The commit's tests need more than one runner: {runners[0].name} does not run {beyond[0]}.")
    return runners


def _within(runners: Sequence[scripts.Runner], paths: Sequence[str]) -> list[str]:
    return [path for path in paths if any(path.startswith(runner.folder) for runner in runners)]


def _settings_in(manifest: Mapping[str, object]) -> dict[str, object]:
    return {field: manifest[field] for field in _UPSTREAM_FIELDS if field in manifest}
