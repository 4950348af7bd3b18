"""The go recipe: the go command installs a project's modules, and builds its tests."""

import json
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from fullbench.util.values import Value
from sandboxes.harness import Canary, Environment, Harness, ReportFormat, literal_patterns, path_matcher
from sandboxes.protocol import DEFAULT_PATH, Limits
from sandboxes.recipes import fallback_interpreters, new_dependencies, runner_support, syntax_trees
from sandboxes.recipes.defaults import RecipeDefaults
from sandboxes.recipes.go import build_tags, dependencies, interface, layout, releases, runtime
from sandboxes.recipes.go.modules import Modules, join
from sandboxes.recipes.go.runtime import steering
from sandboxes.recipes.go.runtime.packages import module_of
from sandboxes.recipes.project_files import read_resource, read_text
from sandboxes.recipes.protocol import DROPPED_PACKAGES_FILE, FallbackCause, FileKind, Project

_PROGRAMS = (
    *("runner.py", "package_runner.py", "set_up.py", "canary.py", "go_command.py", "module_files.py"),
    *("packages.py", "process_output.py", "source_text.py", "steering.py", "exec_server.py"),
)
_SINGLE_TEST_SECONDS = 60
_CONCURRENCY = re.compile(r"\b(?:sync|atomic)\.|\.R?(?:Lock|Unlock)\(|\bgo func\b|(?i:\brace\b)")
_BY_PRODUCTS = ("*.test", "!*.test/", "cover.out", "coverage.out", "*.prof", "go.work.sum")


class GoRecipe(RecipeDefaults):
    """The recipe for Go modules. Its test runner is `runtime/runner.py`."""

    name = "go"
    toolchains: tuple[str, ...] = (releases.toolchain_of(releases.DEFAULT_RELEASE),)
    self_test = "/opt/go-nocgo/bin/go version"
    suffixes: tuple[str, ...] = (".go",)
    compiles_tests = True

    def supports(self, paths: Collection[str]) -> bool:
        is_unseen = path_matcher(layout.UNSEEN_BY_GO)
        has_module = any(PurePosixPath(path).name == "go.mod" and not is_unseen(path) for path in paths)
        return has_module and any(path.endswith(".go") and layout.classify(path) == FileKind.CODE for path in paths)

    def classify(self, path: str) -> FileKind:
        return layout.classify(path)

    def has_valid_syntax(self, path: str, content: bytes) -> bool:
        return syntax_trees.has_valid_syntax(path, content)

    def declared_dependencies(self, project: Project) -> Value:
        return dependencies.read_declared(project)

    def resolve_environment(self, project: Project) -> Environment:
        return dependencies.resolve(project)

    def drop_unfetchable(self, environment: Environment, log: str) -> Environment | None:
        return dependencies.drop_unfetchable(environment, log)

    def harness(self, project: Project, environment: Environment) -> Harness:
        return self._harness(project, environment, _tag_choices(project)[0])

    def fallback_harnesses(self, project: Project, environment: Environment, cause: FallbackCause) -> Iterator[Harness]:
        usual_flags, *other_flags = _tag_choices(project)
        if cause != FallbackCause.ENVIRONMENT_FAILS:
            yield from (self._harness(project, environment, flags) for flags in other_flags)
        if cause == FallbackCause.NOTHING_FAILS and _CONCURRENCY.search(fallback_interpreters.changed_lines(project)):
            yield self._harness(project, environment, f"{usual_flags} -race".strip())
        for alternative in dependencies.other_releases(project, environment):
            yield self._harness(project, alternative, usual_flags)

    def tests_for(self, project: Project, paths: Sequence[str]) -> list[str]:
        return layout.tests_for(project.after, paths)

    def added_dependencies(self, project: Project) -> list[str]:
        modules = Modules(project)
        before, after = {}, {}
        for folder in modules.folders:
            old, new = modules.both_sides(folder)
            before[folder] = old.requires
            if new.requires.keys() - old.requires.keys():
                imported = set(dependencies.modules_of_code(modules, folder)).difference(modules.own_paths)
                after[folder] = {path: version for path, version in new.requires.items() if path in imported}
        return new_dependencies.find_added(before, after)

    def interface_notes(self, project: Project, code: Sequence[str], tests: Sequence[str]) -> list[str]:
        return interface.write_notes(project, code, tests)

    def _harness(self, project: Project, environment: Environment, go_flags: str) -> Harness:
        modules = Modules(project)
        plans = {folder: modules.plan(folder) for folder in modules.used}
        upstream = {
            "left_out": environment.lock.get(DROPPED_PACKAGES_FILE, ""),
            "module_folders": sorted(modules.folders),
            # A patch can only choose between two versions of a module where the commit changes the go.mod.
            "code_imports": {
                folder: dependencies.modules_of_code(modules, folder)
                for folder, plan in plans.items()
                if plan["before"] != plan["after"]
            },
        }
        base_modules = {folder: modules.read("before", join(folder, "go.mod")).module for folder in modules.folders}
        return Harness(
            recipe=self.name,
            recipe_revision=1,
            environment=environment,
            variables={
                **dependencies.GO_VARIABLES,
                "PATH": f"/opt/env/bin:/opt/env/goroot/bin:{DEFAULT_PATH}",
                "GOCACHE": "/tmp/go-build-cache",
                # Stamping a program with its commit writes to the read-only module cache, and grading has no commit.
                "GOFLAGS": f"-buildvcs=false {go_flags}".strip(),
                # `go get` and `go mod vendor` work offline, for the modules that are installed.
                "GOPROXY": f"file://{dependencies.GO_VARIABLES['GOMODCACHE']}/cache/download",
            },
            files={
                **runner_support.program_files(runtime.__name__, *_PROGRAMS),
                "test_exec.sh": read_resource(runtime.__name__, "test_exec.sh"),
                "modules.json": json.dumps(plans),
                "upstream.json": json.dumps(upstream),
            },
            set_up=shlex.join(runner_support.program_command("set_up.py")),
            set_up_inputs=(),
            agent_builds=False,
            test=runner_support.program_command("runner.py", str(_SINGLE_TEST_SECONDS)),
            report=ReportFormat.EVENTS,
            # The runner writes each package's canary, and takes only the random name from this file.
            canary=Canary(file="zz_canary_NAME_test.go", content="// NAME\n", test="Test_NAME"),
            protected=(*layout.TEST_PATTERNS, "go.work", "go.work.sum", *_library_folders(modules)),
            litter=(*_BY_PRODUCTS, *layout.program_patterns(project.before, base_modules)),
            limits=Limits(),
            test_seconds=600,
        )


def _tag_choices(project: Project) -> list[str]:
    """Returns the flags under which a commit's test files are built. Plain ones come first, if any are."""
    tests = filter(layout.is_runnable_test, project.tests)
    needs = {build_tags.needed_tags(path, read_text(project.after, path)) for path in tests}
    choices = sorted(tags for tags in needs if tags is not None)[: fallback_interpreters.MAX_ALTERNATIVES]
    return [f"-tags={','.join(tags)}" if tags else "" for tags in choices] or [""]


def _library_folders(modules: Modules) -> list[str]:
    """Returns patterns for each module's vendor folder, and for any copy of a test library that stands in for one."""
    folders = {modules.vendor_folder(folder) for folder in modules.used}
    being_fixed = {module_of(path, modules.folders) for path in modules.project.code}
    for folder in modules.used:
        is_library = any(side.module.startswith(steering.TEST_LIBRARIES) for side in modules.both_sides(folder))
        if is_library and folder not in being_fixed and folder != ".":
            folders.add(folder)
    return list(literal_patterns(sorted(folders)))
