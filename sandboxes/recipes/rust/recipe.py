"""The rust recipe: Cargo compiles the tests, and a runner of ours runs them, with upstream's inline tests in place."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from fullbench.util.values import Value
from sandboxes.harness import Canary, Environment, Harness, ReportFormat, literal_patterns
from sandboxes.protocol import DEFAULT_PATH, Limits
from sandboxes.recipes import fallback_interpreters, new_dependencies, runner_support, syntax_trees
from sandboxes.recipes.cargo import crates, toolchain, workspaces
from sandboxes.recipes.cargo import runtime as cargo_runtime
from sandboxes.recipes.defaults import RecipeDefaults
from sandboxes.recipes.protocol import FallbackCause, FileKind, Project
from sandboxes.recipes.python import interpreters
from sandboxes.recipes.rust import environment as environments
from sandboxes.recipes.rust import features, interface, layout, packages, runtime, upstream_tests
from sandboxes.recipes.rust.features import Choice, PackagePlan
from sandboxes.recipes.rust.packages import Package
from sandboxes.recipes.rust.runtime import inline_tests
from sandboxes.recipes.rust.runtime.upstream import HIDDEN_FILE

_RUNNER_FILES = (
    *("runner.py", "attribution.py", "canaries.py", "inline_tests.py", "interference.py", "items.py", "libtest.py"),
    *("imports.py", "modules.py", "targets.py", "upstream.py"),
)
_SINGLE_TEST_SECONDS = 120
# A bug in arithmetic may show only where the compiler adds no checks of its own.
_OVERFLOW = re.compile(r"\.(?:checked|saturating|wrapping)_|(?i:(?:over|under)flow)")
_WITHOUT_CHECKS = {
    f"CARGO_PROFILE_{profile}_{check}": "false"
    for profile in ("DEV", "TEST")
    for check in ("OVERFLOW_CHECKS", "DEBUG_ASSERTIONS")
}
_FALLBACK_CHOICES = {
    FallbackCause.ENVIRONMENT_FAILS: (),
    FallbackCause.SET_UP_FAILS: (),
    FallbackCause.FIX_FAILS: (Choice.NEEDED, Choice.DEFAULT, Choice.BROAD, Choice.UNSTABLE),
    FallbackCause.NOTHING_FAILS: (Choice.BROAD, Choice.NEEDED, Choice.UNSTABLE, Choice.NO_DEFAULTS),
}


class RustRecipe(RecipeDefaults):
    """The recipe for Rust projects. Its test runner is `runtime/runner.py`."""

    name = "rust"
    toolchains: tuple[str, ...] = (toolchain.DEFAULT_TOOLCHAIN, interpreters.DEFAULT_TOOLCHAIN)
    self_test = "/opt/rust/bin/rustc --version; /opt/rust/bin/cargo --version"
    suffixes: tuple[str, ...] = (".rs",)
    compiles_tests = True
    has_inline_tests = True

    def supports(self, paths: Collection[str]) -> bool:
        has_manifest = any(posixpath.basename(path) == workspaces.MANIFEST for path in paths)
        return has_manifest and any(layout.classify(path) == FileKind.CODE for path in paths)

    def classify(self, path: str) -> FileKind:
        return layout.classify(path)

    def has_valid_syntax(self, path: str, content: bytes) -> bool:
        return syntax_trees.has_valid_syntax(path, content)

    def without_test_changes(self, path: str, before: bytes, after: bytes) -> bytes:
        return inline_tests.without_test_changes(before, after)

    def declared_dependencies(self, project: Project) -> Value:
        return environments.read_declared(project)

    def resolve_environment(self, project: Project) -> Environment:
        return environments.resolve(project)

    def harness(self, project: Project, environment: Environment) -> Harness:
        suite = upstream_tests.suite_packages(project)
        return self._harness(project, environment, suite, _first_plans(project, suite))

    def fallback_harnesses(self, project: Project, environment: Environment, cause: FallbackCause) -> Iterator[Harness]:
        suite = upstream_tests.suite_packages(project)
        tried = [_first_plans(project, suite)]
        for choice in _FALLBACK_CHOICES[cause]:
            plans = [features.plan_package(project, package, choice) for package in suite]
            # With no condition on the default features' absence, that rule gives only the defaults again.
            is_idle = choice == Choice.NO_DEFAULTS and all(plan.has_default_features for plan in plans)
            if plans not in tried and not is_idle:
                tried.append(plans)
                yield self._harness(project, environment, suite, plans, is_unstable=choice == Choice.UNSTABLE)
        if cause == FallbackCause.NOTHING_FAILS and _OVERFLOW.search(fallback_interpreters.changed_lines(project)):
            usual = self._harness(project, environment, suite, tried[0])
            advice = f"{usual.advice} Overflow checks and debug assertions are off, as in a release build.".strip()
            yield usual.model_copy(update={"variables": {**usual.variables, **_WITHOUT_CHECKS}, "advice": advice})
        older = environments.with_toolchain_of_day(project, environment)
        if cause in (FallbackCause.SET_UP_FAILS, FallbackCause.FIX_FAILS) and older != environment:
            yield self._harness(project, older, suite, tried[0])

    def runner_settings(self, project: Project) -> Mapping[str, bytes]:
        return {HIDDEN_FILE: upstream_tests.write_hidden_file(project)}

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        return packages.tests_for(project.after, paths)

    def added_dependencies(self, project: Project) -> list[str]:
        return new_dependencies.find_added(*map(crates.read_dependencies, (project.before, project.after)))

    def interface_notes(self, project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
        return interface.write_notes(project, code, tests)

    def _harness(
        self,
        project: Project,
        environment: Environment,
        suite: Sequence[Package],
        plans: Sequence[PackagePlan],
        is_unstable: bool = False,
    ) -> Harness:
        plan = {"packages": [plan.as_json() for plan in plans], "test_seconds": _SINGLE_TEST_SECONDS}
        files = runner_support.program_files(runtime.__name__, *_RUNNER_FILES)
        files |= runner_support.program_files(cargo_runtime.__name__, "toml_text.py")
        variables = {"PATH": f"/opt/env/bin:/opt/rust/bin:{DEFAULT_PATH}", **environments.cargo_variables(project)}
        return Harness(
            recipe=self.name,
            recipe_revision=1,
            environment=environment,
            variables=variables | ({"RUSTC_BOOTSTRAP": "1"} if is_unstable else {}),
            files=files | {"plan.json": json.dumps(plan)},
            # A project's own set-up step comes before this one, and may have run Cargo.
            set_up="rm -rf target",
            set_up_inputs=(),
            agent_builds=False,
            test=runner_support.program_command("runner.py"),
            report=ReportFormat.EVENTS,
            canary=Canary(file="NAME.canary", content="", test="canary"),
            protected=upstream_tests.protected_patterns(project, suite),
            litter=("/target/", "*.snap.new", "*.pending-snap", "*.rs.bk", *_generated_locks(project)),
            limits=Limits(disk_mb=16384),
            test_seconds=900,
            advice=_advice(suite, plans),
        )


def _first_plans(project: Project, suite: Sequence[Package]) -> list[PackagePlan]:
    """Returns each package with its default features, or with most features if the commit needs any more than those."""
    plans = [features.plan_package(project, package, Choice.NEEDED) for package in suite]
    return [
        features.plan_package(project, package, Choice.BROAD) if plan.features else plan
        for package, plan in zip(suite, plans, strict=True)
    ]


def _generated_locks(project: Project) -> tuple[str, ...]:
    """Returns patterns for the lock files that Cargo writes in a project that does not commit them."""
    paths = [posixpath.join(folder, workspaces.LOCK_FILE) for folder in workspaces.manifest_folders(project.before)]
    return literal_patterns(path for path in paths if path not in project.before)


def _advice(suite: Sequence[Package], plans: Sequence[PackagePlan]) -> str:
    """Returns what an agent must know about how its patch is compiled, if that is not with the default features."""
    sentences = []
    for package, plan in zip(suite, plans, strict=True):
        if plan.features:
            sentences.append(f"The package {package.name} is tested with `--features {','.join(plan.features)}`.")
        elif not plan.has_default_features:
            sentences.append(f"The package {package.name} is tested with `--no-default-features`.")
    return " ".join(sentences)
