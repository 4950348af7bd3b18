"""The node recipe: npm, pnpm or yarn installs the dependencies, and the project's own runner runs the tests."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from pygments.lexers.javascript import TypeScriptLexer
from pygments.token import Punctuation

from fullbench.util.values import Value
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Canary, Environment, Harness, ReportFormat
from sandboxes.protocol import DEFAULT_PATH, Limits
from sandboxes.recipes import watchers
from sandboxes.recipes.defaults import RecipeDefaults
from sandboxes.recipes.node import builds, dependencies, dependency_changes, interface, layout, scripts
from sandboxes.recipes.node import environment as node_environment
from sandboxes.recipes.node.runtime import read_program
from sandboxes.recipes.node.scripts import Runner
from sandboxes.recipes.protocol import FallbackCause, FileKind, Project
from sandboxes.workbench.base import BASE_TREE_VARIABLE

# How long a runner may go without a result. jest and vitest first compile all that a file imports.
_SILENCE_SECONDS = {"jest": 120, "vitest": 120, "mocha": 60, "node": 60, "tap": 60, "ava": 120}
_REPORTERS = {
    "jest": ("jest.cjs",),
    "vitest": ("vitest.mjs",),
    "mocha": ("mocha.cjs",),
    "node": ("node.cjs",),
    **dict.fromkeys(("tap", "ava"), ("tap_stream.cjs", "tap_results.cjs")),
}
# The fields of a package.json that are upstream's during the tests, whatever a patch does to them.
_UPSTREAM_FIELDS = ("scripts", "jest", "mocha", "babel", "vitest", "tap", "ava")
_FAILING_BUILD_ADVICE = (
    "The project's build may end in an error that is not yours. Its exit status is ignored when your work is tested. "
    "If `npm test` stops there, start the test runner yourself."
)
_TEST_NAME_PREFIX = re.compile(r"(?<![^/])(?:test|spec)[-_](?=[^/]+$)")
_THROWS = '("NAME", () => { throw new Error("NAME"); })'
_CANARIES = {
    "jest": f"test{_THROWS};",
    "vitest": f'import {{ test }} from "vitest";\ntest{_THROWS};',
    "mocha": f"(globalThis.it || globalThis.test){_THROWS};",
    "node": f'import("node:test").then((runner) => runner.test{_THROWS});',
    # runner.cjs turns the first line into an import where the neighbouring test has one.
    "tap": 'const tap = require("tap");\ntap.test("NAME", async (t) => { t.equal(1, 2); });',
    "ava": 'const ava = require("ava");\nava("NAME", (t) => { t.is(1, 2); });',
}


class NodeRecipe(RecipeDefaults):
    """The recipe for JavaScript and TypeScript projects. Its test runner is `runtime/runner.cjs`."""

    name = "node"
    toolchains: tuple[str, ...] = (f"nodejs={dependencies.DEFAULT_NODE}",)
    self_test = "echo Node $(/opt/nodejs/bin/node --version)"
    suffixes: tuple[str, ...] = (".js", ".cjs", ".mjs", ".jsx", ".ts", ".cts", ".mts", ".tsx")

    def supports(self, paths: Collection[str]) -> bool:
        return "package.json" in paths

    def classify(self, path: str) -> FileKind:
        return layout.classify(path)

    def has_valid_syntax(self, path: str, content: bytes) -> bool:
        """Tells whether the file's brackets are balanced, which is as far as its syntax is checked."""
        tokens = TypeScriptLexer().get_tokens_unprocessed(content.decode(errors="replace"))
        counts = Counter(value for _, kind, value in tokens if kind is Punctuation)
        return all(counts[opening] == counts[closing] for opening, closing in ("()", "[]", "{}"))

    def declared_dependencies(self, project: Project) -> Value:
        if not layout.read_manifest(project.after):
            raise BuildFailed("The repository has no readable package.json at its top.")
        # A project with no supported runner fails here, before anything is installed.
        _require_runners(project)
        return node_environment.sharing_key(project)

    def resolve_environment(self, project: Project) -> Environment:
        return node_environment.resolve(project)

    def drop_unfetchable(self, environment: Environment, log: str) -> Environment | None:
        return node_environment.drop_unfetchable(environment, log)

    def harness(self, project: Project, environment: Environment) -> Harness:
        runners = _require_runners(project)
        build = builds.required_build_command(project.after, runners[0].folder)
        if not builds.calls_that_compile_tests(project.after, runners):
            return self._harness(project, environment, build)
        # The runner compiles the project with the hidden tests. A build here still has the old ones, which may fail it.
        needs_more = build and not builds.is_built_by_tsc_alone(project.after, runners[0].folder)
        return self._harness(project, environment, f"({build}) || true" if needs_more else "", check_types=True)

    def fallback_harnesses(self, project: Project, environment: Environment, cause: FallbackCause) -> Iterator[Harness]:
        """Yields other harnesses to validate a commit with, after its tests could not judge it with the default one.

        In order, and where they apply: one that builds the project first, one that turns on vitest's type checking, and
        ones with other dependency or Node versions. Building and type checking are slow, so they are only fallbacks.
        """
        runner = _require_runners(project)[0]
        required_build = builds.required_build_command(project.after, runner.folder)
        build = builds.any_build_command(project.after, runner.folder) or required_build
        compiles_tests = builds.calls_that_compile_tests(project.after, _require_runners(project))
        # If the same build has just succeeded, running it again would change nothing.
        has_new_build = compiles_tests or build != required_build
        if (cause == FallbackCause.SET_UP_FAILS and build) or (cause == FallbackCause.FIX_FAILS and has_new_build):
            # A build that ends in an error even upstream may still have made all that the tests need.
            harness = self._harness(project, environment, f"({build or 'true'}) || true")
            advice = _FAILING_BUILD_ADVICE if cause == FallbackCause.SET_UP_FAILS else ""
            yield harness.model_copy(update={"advice": advice})
        has_type_tests = runner.name == "vitest" and scripts.vitest_checks_types(project.after)
        if cause != FallbackCause.ENVIRONMENT_FAILS and has_type_tests:
            yield self._harness(project, environment, required_build, check_types=True)
        for alternative in node_environment.alternative_environments(project, environment, cause):
            yield self.harness(project, alternative)

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        return _run_by(_require_runners(project), layout.tests_for(project.after, paths))

    def added_dependencies(self, project: Project) -> list[str]:
        return dependency_changes.added_packages(project)

    def interface_notes(self, project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
        return interface.write_notes(project, code, tests)

    def _harness(self, project: Project, environment: Environment, build: str, check_types: bool = False) -> Harness:
        runners = _require_runners(project)
        main_runner = runners[0]
        protected: list[str] = []
        for runner in runners:
            protected += layout.protected_patterns(project.after, runner.folder, runner.arguments)
        programs = ("runner.cjs", "events.cjs", "compile_cache.cjs", "typescript.cjs", *_REPORTERS[main_runner.name])
        return Harness(
            recipe=self.name,
            recipe_revision=4,
            environment=environment,
            variables=_variables(main_runner),
            files={
                **{name: read_program(name) for name in programs},
                **watchers.harness_files(),
                "runner.json": _runner_plan(project, runners, check_types),
                **upstream_settings_files(project),
            },
            set_up=_set_up_script(build),
            set_up_inputs=("*",) if build else (),
            agent_builds=True,
            test=("node", "/fullbench/runner.cjs"),
            report=ReportFormat.EVENTS,
            canary=_canary(project, main_runner),
            protected=tuple(dict.fromkeys(protected)),
            litter=("node_modules", "/coverage/", "*.tsbuildinfo", ".nyc_output/", "/.tap/"),
            limits=Limits(),
            test_seconds=600,
        )


def upstream_settings_files(project: Project) -> dict[str, str]:
    """Returns the harness files that undo a patch's changes to the scripts and test settings in each package.json.

    They are, by name, the program `modules.cjs` and `settings.json`, which holds those fields as they are after the
    commit. The command `modules.cjs restoreSettings` writes the fields back.
    """
    upstream = {}
    for path in layout.all_manifests(project.after):
        manifest = layout.read_manifest(project.after, path)
        upstream[path] = {field: manifest[field] for field in _UPSTREAM_FIELDS if field in manifest}
    settings = json.dumps({"fields": _UPSTREAM_FIELDS, "upstream": upstream})
    return {"modules.cjs": read_program("modules.cjs"), "settings.json": settings}


def _require_runners(project: Project) -> list[Runner]:
    """Returns the project's test runners, starting with the runner of the commit's tests.

    Raises BuildFailed if no supported runner is found, or if those found do not run all of the commit's tests.
    """
    runners = scripts.find_runners(project.after, project.tests)
    if not runners:
        raise BuildFailed("The project's tests are run by none of jest, vitest, mocha, node:test, tap and AVA.")
    if runners[0].folder:
        commit_tests = set(layout.tests_for(project.after, project.tests)).intersection(project.tests)
        if not_run := sorted(commit_tests.difference(_run_by(runners, project.tests))):
            name = runners[0].name
            raise BuildFailed(f"The commit's tests need more than one runner: {name} does not run {not_run[0]}.")
    return runners


def _run_by(runners: Sequence[Runner], paths: Sequence[str]) -> list[str]:
    """Returns the members of `paths` that lie inside the folder of any of these test runners."""
    return [path for path in paths if any(path.startswith(runner.folder) for runner in runners)]


def _runner_plan(project: Project, runners: Sequence[Runner], check_types: bool) -> str:
    """Returns the text of runner.json, which tells runner.cjs how to run the tests in the sandbox.

    It lists the test runners and all their test files, the calls of `tsc` that compile those, whether to check types,
    and how many seconds a runner may go without reporting a result.
    """
    calls = builds.calls_that_compile_tests(project.after, runners)
    plan = {
        "runners": [runner.as_json() for runner in runners],
        "compilerCalls": [call.as_json() for call in calls],
        "checkTypes": check_types,
        "patience": _SILENCE_SECONDS[runners[0].name] * (3 if check_types and not calls else 1),
        "suite": _run_by(runners, layout.test_modules(project.after)),
    }
    return json.dumps(plan)


def _set_up_script(build: str) -> str:
    script = "node /fullbench/modules.cjs link"
    if build:
        # If the base tree does not build, its tests fail, which is all that is asked of it.
        script += f"\n{node_environment.LARGER_HEAP_SCRIPT}"
        script += f'\nnode /fullbench/modules.cjs restoreSettings\n({build}) || test -n "${BASE_TREE_VARIABLE}"'
    return script


def _variables(runner: Runner) -> dict[str, str]:
    bin_folders = dict.fromkeys(f"/work/{folder}node_modules/.bin" for folder in (runner.folder, ""))
    return {
        "PATH": ":".join([*bin_folders, "/opt/nodejs/bin:/opt/builder/bin", DEFAULT_PATH]),
        "CI": "1",
        "NPM_CONFIG_UPDATE_NOTIFIER": "false",
        # Without these, pnpm would look for another pnpm, or install again, with no network.
        "npm_config_manage_package_manager_versions": "false",
        "pnpm_config_verify_deps_before_run": "false",
    }


def _canary(project: Project, runner: Runner) -> Canary:
    # A runner may know its tests by how their names start.
    matches = filter(None, map(_TEST_NAME_PREFIX.search, project.tests))
    prefix = next((match[0] for match in matches), "")
    return Canary(file=f"{prefix}NAME.LIKE", content=f"// @ts-nocheck\n{_CANARIES[runner.name]}\n", test="NAME")
