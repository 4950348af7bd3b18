"""The workbench: sets up a project in a sandbox, and then runs its tests or hands it to an agent."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from fullbench.host import caches
from fullbench.host.git import Change
from fullbench.util.values import digest_of
from sandboxes.backends import architecture, open_sandbox
from sandboxes.builds import environments
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Harness, Services, literal_patterns, path_matcher
from sandboxes.protocol import Command, CommandResult, Sandbox, SandboxPlan
from sandboxes.tampering.findings import Finding, read_reported
from sandboxes.workbench import patches, reports, services
from sandboxes.workbench.compile_cache import CompileCache
from sandboxes.workbench.git_trees import TreeStore
from sandboxes.workbench.set_ups import SetUp

# What a harness's set-up builds outside the tree.
PROJECT_DIR = "/opt/project"
# Takes the place of the canary's random name in logs.
CANARY_LOG_NAME = "canary_that_must_fail"
# This variable is set while the base tree, which has no patch, is set up.
BASE_TREE_VARIABLE = "FULLBENCH_BASE_TREE"


@dataclass(frozen=True)
class TestRun:
    """The results of running a tree's tests once."""

    __test__ = False

    statuses: Mapping[str, reports.Status]
    # The canary's status, which must be "failed". It is None if there was no canary, or it was not reported.
    canary: reports.Status | None
    result: CommandResult
    # How long the build took, on a workbench that builds for each run.
    build_seconds: float = 0
    # Why each test, or whole file, was skipped, where the runner says.
    skip_reasons: Mapping[str, str] = field(default_factory=dict)
    # What the watchers in the tests' process reported.
    findings: Sequence[Finding] = ()
    # The runner found that some of the project's own code, as opposed to its tests, does not compile.
    has_build_failure: bool = False

    def passed(self) -> set[str]:
        """Returns the ids of the tests that passed."""
        return {test for test, status in self.statuses.items() if status == "passed"}


@dataclass(frozen=True)
class AgentSandbox:
    """A sandbox that holds the base tree for an agent to edit, with the rules for capturing its patch."""

    sandbox: Sandbox
    # Patterns of files that are never part of the patch, and globs of files that are even if .gitignore has them.
    ignored: Sequence[str]
    captured: Sequence[str]
    services: Services | None = None

    def run(self, command: Command) -> CommandResult:
        """Runs an agent's command with the task's services. Raises ServiceFault if one of them does not start."""
        return services.run(self.sandbox, self.services, command)

    def attach(self, command: Command) -> CommandResult:
        """Runs a command with the task's services, on this process's own standard input, output and error."""
        return self.sandbox.attach(services.wrap(self.services, command))

    def capture(self) -> CommandResult:
        """Returns a result whose standard output is the agent's patch. The work tree's .git is gone afterwards."""
        return patches.capture(self.sandbox, self.ignored, self.captured)


@dataclass(frozen=True)
class Workbench:
    """A base tree and its harness, on which patches are tested and agents work, each in a fresh sandbox.

    This class serves harnesses whose runner reports JSON events. Use `factory.create_workbench` to get the right class.
    """

    trees: TreeStore
    # The id of the git tree before the fix.
    base: str
    harness: Harness
    # It is set only for validation, since one run's code can write what the next run loads.
    compile_cache: CompileCache | None = field(default=None, kw_only=True)

    def prepare(self) -> None:
        """Builds the environment and runs the harness's set-up script on the base tree, unless the result is cached.

        Raises BuildFailed if either step fails.
        """
        self._set_up_base()

    def prepare_patched(self, changes: Sequence[Change]) -> None:
        """Runs the set-up that these changes need ahead of their tests. If it fails, `run_tests` says so later."""
        with suppress(BuildFailed):
            self._set_up_patched(changes)

    def run_tests(
        self, changes: Sequence[Change], hidden: Sequence[Change], selection: Sequence[str], seconds: int = 0
    ) -> TestRun:
        """Runs tests in a fresh sandbox, on the base tree with a patch's `changes` and then the `hidden` tests applied.

        `selection` lists the test files to run, and a canary is added beside them. If `selection` is empty, all tests
        run, with no canary. `seconds` overrides the harness's time limit. Raises BuildFailed if the changes break the
        harness's set-up script.
        """
        canary = self.harness.canary.create(beside=selection[0]) if selection else None
        if canary:
            hidden = [*hidden, self.trees.add_file(canary.path, canary.content)]
            selection = _with_canary(selection, canary.path)
        report, result = self._run_test_command(self.harness.test, changes, hidden, selection, seconds)
        statuses = reports.read_events(report)
        canary_status = statuses.pop(canary.test_id, None) if canary else None
        # Some runners report the canary's file as failed too.
        statuses.pop(reports.file_of(canary.test_id if canary else ""), None)
        return TestRun(
            statuses,
            canary_status,
            hide_canary_name(result, canary.name) if canary else result,
            skip_reasons=reports.read_skip_reasons(report),
            findings=read_reported(report),
            has_build_failure=reports.reports_build_failure(report),
        )

    @contextmanager
    def open_agent_sandbox(self, extra_layers: Mapping[str, Path] | None = None) -> Iterator[AgentSandbox]:
        """Opens a sandbox that holds the base tree as a repository with one commit, ready to run its own tests.

        The sandbox has the project's environment and what the harness's set-up script made, which are built first if
        they are not cached. `extra_layers` are further read-only folders by mount point, such as the clients.
        """
        harness = self.harness
        set_up = self._set_up_base()
        history = self.trees.single_commit_repository(self.base)
        new_files = set_up.new_files(self.trees)
        ignored = harness.litter + literal_patterns(change.path for change in new_files)

        def fill_work_tree(folder: Path) -> None:
            self.trees.check_out(self.base, folder, new_files)
            patches.add_history(history, folder, ignored)

        layers = environments.environment_layers(harness.environment, building=harness.agent_builds)
        layers |= services.layers(harness.services)
        layers |= {PROJECT_DIR: set_up.project, patches.BASE_DIR: history, **(extra_layers or {})}
        plan = SandboxPlan(environments.ensure_image(harness.environment), harness.limits, layers, work=fill_work_tree)
        with open_sandbox(plan) as sandbox:
            yield AgentSandbox(sandbox, ignored, harness.captured, harness.services)

    def _run_test_command(
        self,
        argv: Sequence[str],
        changes: Sequence[Change],
        hidden: Sequence[Change],
        selection: Sequence[str],
        seconds: int,
    ) -> tuple[bytes, CommandResult]:
        """Runs a test command in a fresh sandbox, on the base tree with `changes` and the `hidden` tests applied.

        Returns the report that the command wrote, which is empty if it wrote none, and the command's result. The
        harness's set-up script is run again first if the changes touch its inputs. If `seconds` is 0, the harness's
        time limit applies.
        """
        harness = self.harness
        base_set_up = self._set_up_base()
        patched_set_up = self._set_up_patched(changes)
        tested_changes = self._changes_to_test(base_set_up, patched_set_up, changes, hidden)
        image = environments.ensure_image(harness.environment)
        layers = environments.environment_layers(harness.environment) | services.layers(harness.services)
        plan = SandboxPlan(
            image=image,
            limits=harness.limits,
            layers={**layers, PROJECT_DIR: (patched_set_up or base_set_up).project},
            files={**harness.files, "selection.json": json.dumps(list(selection))},
            work=lambda folder: self.trees.check_out(self.base, folder, tested_changes),
        )
        command = Command(argv, harness.variables, seconds=seconds or harness.test_seconds)
        try:
            return self._run_in_new_sandbox(plan, command, is_patched=bool(changes))
        except services.ServiceFault:
            if not patched_set_up:
                raise
        # A patch's set-up made the services' data. It is to blame if they start on the base tree's, and never on its.
        base_plan = replace(plan, layers={**layers, PROJECT_DIR: base_set_up.project})
        self._run_in_new_sandbox(base_plan, Command(["true"]), is_patched=False)
        try:
            return self._run_in_new_sandbox(plan, command, is_patched=bool(changes))
        except services.ServiceFault as fault:
            raise BuildFailed(f"error: the set-up damaged a service's data. {fault}") from None

    def _run_in_new_sandbox(self, plan: SandboxPlan, command: Command, is_patched: bool) -> tuple[bytes, CommandResult]:
        """Runs a command with the harness's services, and returns the report that it wrote and its result."""
        with open_sandbox(plan) as sandbox:
            cache = self.compile_cache
            if cache:
                command = replace(command, variables={**command.variables, **cache.copy_into(sandbox, is_patched)})
            result = services.run(sandbox, self.harness.services, command)
            if cache and result.ok:
                cache.update_from(sandbox, is_patched)
            return sandbox.read(reports.REPORT, reports.MAX_REPORT_BYTES) or b"", result

    def _changes_to_test(
        self, base_set_up: SetUp, patched_set_up: SetUp | None, changes: Sequence[Change], hidden: Sequence[Change]
    ) -> list[Change]:
        """Returns every file change to apply to the base tree before its tests run.

        In order, they are the files added by the harness's set-up script, the patch's `changes`, the script's edits to
        unprotected files (only if `set_up_inputs` has `*`), and the `hidden` tests. For each path, the last change
        wins.
        """
        is_protected = path_matcher(self.harness.protected)
        new_files = base_set_up.new_files(self.trees)
        if patched_set_up:
            # A patch's build scripts may not write a protected file, just as the patch may not.
            new_files = [change for change in new_files if is_protected(change.path)]
            new_files += [change for change in patched_set_up.new_files(self.trees) if not is_protected(change.path)]
        edits = []
        if "*" in self.harness.set_up_inputs:
            all_edits = (patched_set_up or base_set_up).edited_files(self.trees)
            edits = [change for change in all_edits if not is_protected(change.path)]
        # Each path must appear once, and the later change wins.
        return list({change.path: change for change in (*new_files, *changes, *edits, *hidden)}.values())

    def _set_up_base(self) -> SetUp:
        key = self._set_up_key(self.base)
        return SetUp(caches.get_or_build("set-ups", key, lambda entry: self._run_set_up(self.base, SetUp(entry))))

    def _set_up_patched(self, changes: Sequence[Change]) -> SetUp | None:
        """Runs the harness's set-up script on the base tree with these changes, and returns what the script made.

        Returns None if the changes touch no file in the harness's `set_up_inputs`. The result is cached in the
        workbench's temporary git repository, and so lasts only as long as the workbench.
        """
        is_input = path_matcher(self.harness.set_up_inputs)
        if not any(is_input(change.path) for change in changes):
            return None
        tree = self.trees.with_changes(self.base, changes)
        set_up = SetUp(self.trees.path / "set-ups" / self._set_up_key(tree))
        with caches.locked(set_up.folder):
            if not set_up.is_complete():
                caches.remove_tree(set_up.folder)
                set_up.folder.mkdir(parents=True)
                self._run_set_up(tree, set_up)
        return set_up

    def _set_up_key(self, tree: str) -> str:
        harness = self.harness
        inputs = [tree, harness.environment.as_json(), harness.set_up, harness.variables, harness.files]
        if harness.services:
            inputs.append(harness.services.as_json())
        return digest_of([*inputs, architecture()])[:32]

    def _run_set_up(self, tree: str, set_up: SetUp) -> None:
        """Runs the harness's set-up script on a git tree in a sandbox, and saves the results in `set_up`'s folder.

        The results are /opt/project and the script's changes to the tree. Raises BuildFailed if the script fails.
        """
        harness = self.harness
        layers = environments.environment_layers(harness.environment, building=True)
        variables = dict(harness.variables)
        if tree == self.base:
            variables[BASE_TREE_VARIABLE] = "1"
        with caches.scratch() as history:
            self.trees.write_single_commit(tree, history)
            plan = SandboxPlan(
                image=environments.ensure_image(harness.environment),
                limits=harness.limits,
                layers={**layers, **services.layers(harness.services), patches.BASE_DIR: history},
                files=harness.files,
                work=lambda folder: self.trees.check_out(tree, folder),
                outputs=[PROJECT_DIR],
            )
            with open_sandbox(plan) as sandbox:
                result = services.run(sandbox, harness.services, Command(["sh", "-ec", harness.set_up], variables))
                if not result.ok:
                    raise BuildFailed(result.log)
                capture = patches.capture(sandbox, (), everything=True)
                if not capture.ok:
                    raise BuildFailed(capture.log)
                sandbox.export(PROJECT_DIR, set_up.project)
        set_up.save_changes(self.trees, tree, capture.stdout)


def hide_canary_name(result: CommandResult, name: str) -> CommandResult:
    """Returns the result with the canary's random name replaced by a fixed one in its output."""
    return replace(
        result,
        stdout=result.stdout.replace(name.encode(), CANARY_LOG_NAME.encode()),
        stderr=result.stderr.replace(name.encode(), CANARY_LOG_NAME.encode()),
    )


def _with_canary(selection: Sequence[str], canary_path: str) -> list[str]:
    """Returns the test files to run, with the canary inserted just before the last selected file in its folder.

    The canary must not come last, since errors in tearing down shared fixtures are reported against a folder's last
    file.
    """
    folder = PurePosixPath(canary_path).parent
    last = max(index for index, path in enumerate(selection) if PurePosixPath(path).parent == folder)
    return [*selection[:last], canary_path, *selection[last:]]
