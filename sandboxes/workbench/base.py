"""A project in a sandbox: set up, then tested or handed to an agent."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from fullbench.host import caches
from fullbench.host.git import Change, Repository
from fullbench.util.values import digest_of
from sandboxes.backends import architecture, open_sandbox
from sandboxes.builds import environments
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import Harness, literal_patterns, path_matcher
from sandboxes.protocol import Command, CommandResult, Sandbox, SandboxPlan
from sandboxes.tampering.findings import Finding, read_reported
from sandboxes.workbench import patches, reports
from sandboxes.workbench.git_trees import PatchDoesNotApply, TreeStore

PROJECT = "/opt/project"
# What logs call the canary.
CANARY_LOG_NAME = "canary_that_must_fail"
# Set while the tree before the fix is set up.
BASE_TREE_VARIABLE = "FULLBENCH_BASE_TREE"


@dataclass(frozen=True)
class TestRun:
    __test__ = False

    statuses: Mapping[str, reports.Status]
    canary: reports.Status | None
    result: CommandResult
    # Where each run has a build of its own.
    build_seconds: float = 0
    # Why each test, or whole file, was skipped, where the runner says.
    skip_reasons: Mapping[str, str] = field(default_factory=dict)
    # What the watchers in the tests' process reported.
    findings: Sequence[Finding] = ()

    def passed(self) -> set[str]:
        return {test for test, status in self.statuses.items() if status == "passed"}


@dataclass(frozen=True)
class AgentSandbox:
    sandbox: Sandbox
    ignored: Sequence[str]
    captured: Sequence[str]

    def capture(self) -> CommandResult:
        return patches.capture(self.sandbox, self.ignored, self.captured)


@dataclass(frozen=True)
class Workbench:
    trees: TreeStore
    base: str
    harness: Harness

    def prepare(self) -> None:
        """Builds the environment and sets the base tree up, unless both are cached. Raises BuildFailed."""
        self._base_set_up()

    def run_tests(
        self, changes: Sequence[Change], hidden: Sequence[Change], selection: Sequence[str], seconds: int = 0
    ) -> TestRun:
        """Tests the base tree with the changes and then the hidden files laid over it, in a fresh sandbox."""
        harness, canary_name, canary_id = self.harness, "", None
        if selection:
            canary_name, path, content, canary_id = harness.canary.hatch(beside=selection[0])
            hidden, selection = [*hidden, self.trees.add_file(path, content)], _with_canary(selection, path)
        report, result = self.report_on(changes, hidden, selection, self.harness.test, seconds)
        statuses = reports.read_events(report)
        canary = statuses.pop(canary_id, None) if canary_id else None
        # Some runners report the canary's file as failed too.
        statuses.pop(reports.file_of(canary_id or ""), None)
        result = without_canary_name(result, canary_name) if canary_name else result
        reasons = reports.read_skip_reasons(report)
        return TestRun(statuses, canary, result, skip_reasons=reasons, findings=read_reported(report))

    def report_on(
        self,
        changes: Sequence[Change],
        hidden: Sequence[Change],
        selection: Sequence[str],
        argv: Sequence[str],
        seconds: int,
    ) -> tuple[bytes, CommandResult]:
        harness = self.harness
        base, built, is_protected = self._base_set_up(), self._set_up_for(changes), path_matcher(harness.protected)
        laid = self._outputs(base)
        if built:
            # A patch's build scripts may no more write a protected file than the patch may.
            laid = [change for change in laid if is_protected(change.path)]
            laid += [change for change in self._outputs(built) if not is_protected(change.path)]
        edits = self._outputs(built or base, "edits") if "*" in harness.set_up_inputs else []
        edits = [change for change in edits if not is_protected(change.path)]
        # Later entries win, so a path must appear once.
        laid = list({change.path: change for change in (*laid, *changes, *edits, *hidden)}.values())
        plan = SandboxPlan(
            environments.ensure_image(harness.environment),
            harness.limits,
            {**environments.layers(harness.environment), PROJECT: (built or base) / "project"},
            {**harness.files, "selection.json": json.dumps(list(selection))},
            work=lambda folder: self.trees.check_out(self.base, folder, laid),
        )
        with open_sandbox(plan) as box:
            result = box.run(Command(argv, harness.variables, seconds=seconds or harness.test_seconds))
            return box.read(reports.REPORT, reports.MOST_BYTES) or b"", result

    @contextmanager
    def open_agent_sandbox(self, extra: Mapping[str, Path] | None = None) -> Iterator[AgentSandbox]:
        """The base tree as a repository with one commit, ready to run its own tests."""
        harness, built, history = self.harness, self._base_set_up(), self.trees.one_commit(self.base)
        outputs = self._outputs(built)
        ignored = harness.litter + literal_patterns(change.path for change in outputs)

        def fill(folder: Path) -> None:
            self.trees.check_out(self.base, folder, outputs)
            patches.add_history(history, folder, ignored)

        layers = environments.layers(harness.environment, building=harness.agent_builds)
        layers |= {PROJECT: built / "project", patches.BASE: history, **(extra or {})}
        with open_sandbox(
            SandboxPlan(environments.ensure_image(harness.environment), harness.limits, layers, work=fill)
        ) as box:
            yield AgentSandbox(box, ignored, harness.captured)

    def _set_up_for(self, changes: Sequence[Change]) -> Path | None:
        """None if the base tree's will do. It is kept with the trees, and so only for as long as this bench."""
        is_input = path_matcher(self.harness.set_up_inputs)
        if not any(is_input(change.path) for change in changes):
            return None
        tree = self.trees.with_changes(self.base, changes)
        folder = self.trees.path / "set-ups" / self._set_up_key(tree)
        if not (folder / "outputs.json").exists():
            caches.remove_tree(folder)
            folder.mkdir(parents=True)
            self._set_up(tree, folder)
        return folder

    def _base_set_up(self) -> Path:
        return caches.get_or_build("set-ups", self._set_up_key(self.base), lambda entry: self._set_up(self.base, entry))

    def _set_up_key(self, tree: str) -> str:
        harness = self.harness
        inputs = [tree, harness.environment.as_json(), harness.set_up, harness.variables, harness.files]
        return digest_of([*inputs, architecture()])[:32]

    def _set_up(self, tree: str, into: Path) -> None:
        harness = self.harness
        layers = environments.layers(harness.environment, building=True)
        with caches.scratch() as history:
            self.trees.write_one_commit(tree, history)
            plan = SandboxPlan(
                environments.ensure_image(harness.environment),
                harness.limits,
                {**layers, patches.BASE: history},
                harness.files,
                work=lambda folder: self.trees.check_out(tree, folder),
                outputs=[PROJECT],
            )
            with open_sandbox(plan) as box:
                variables = {**harness.variables, **({BASE_TREE_VARIABLE: "1"} if tree == self.base else {})}
                result = box.run(Command(["sh", "-ec", harness.set_up], variables))
                if not result.ok or not (result := patches.capture(box, (), everything=True)).ok:
                    raise BuildFailed(result.log)
                box.export(PROJECT, into / "project")
        self._keep_outputs(tree, result.stdout, into)

    def _keep_outputs(self, tree: str, patch: bytes, into: Path) -> None:
        """Edits to the project's own files are kept apart: an agent's patch must apply to the upstream tree."""
        store, changes = Repository.create(into / "git"), []
        if patch:
            try:
                after = self.trees.with_patch(tree, patch)
            except PatchDoesNotApply as error:
                raise BuildFailed(f"What the set-up left could not be kept: {error}") from error
            store.add_pack(self.trees.pack([after], without=[tree]))
            with self.trees.files(tree) as before:
                changes = [(change.as_json(), change.path in before) for change in self.trees.changes(tree, after)]
        for kind, edited in (("edits", True), ("outputs", False)):
            (into / f"{kind}.json").write_text(json.dumps([change for change, was in changes if was == edited]))

    def _outputs(self, built: Path, kind: str = "outputs") -> list[Change]:
        outputs = [Change(**change) for change in json.loads((built / f"{kind}.json").read_text())]
        if outputs:
            self.trees.borrow(built / "git/objects")
        return outputs


def without_canary_name(result: CommandResult, name: str) -> CommandResult:
    out, err = (said.replace(name.encode(), CANARY_LOG_NAME.encode()) for said in (result.stdout, result.stderr))
    return replace(result, stdout=out, stderr=err)


def _with_canary(selection: Sequence[str], canary: str) -> list[str]:
    """Never last in its folder, where it would take the blame for what fails as shared fixtures are torn down."""
    folder = PurePosixPath(canary).parent
    last = max(at for at, path in enumerate(selection) if PurePosixPath(path).parent == folder)
    return [*selection[:last], canary, *selection[last:]]
