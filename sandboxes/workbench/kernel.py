"""The workbench for a kernel. Each sandbox gets an overlay on a tree and its finished build, and copies neither."""

import re
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from fullbench.errors import Fault
from fullbench.host import caches
from fullbench.host.git import Change
from fullbench.util.values import digest_of
from sandboxes import images
from sandboxes.backends import architecture, open_sandbox, ownership
from sandboxes.builds.errors import BuildFailed
from sandboxes.protocol import MB, OUT_DIR, WORK_DIR, Command, SandboxPlan
from sandboxes.workbench import ktap, link_farms, patches
from sandboxes.workbench.base import AgentSandbox, TestRun, Workbench, without_canary_name
from sandboxes.workbench.reports import file_of

BUILD_DIR = ".kunit"
COMPILER_CACHE = "/opt/compiled"
# Set for a build from nothing, and for one with a canary, whose path it then holds.
IS_COLD, CANARY_FILE = "FULLBENCH_COLD_BUILD", "FULLBENCH_CANARY"
BUILD_SECONDS = 3600

# The last folder to be linked, so the canary runs after every suite: a kernel that lies and halts never gets there.
_LAST_LINKED = "virt/Makefile"
_SECRET = b"SECRET"
_RESULTS = re.compile(rb"(?m)^K?TAP version")
_REFRESH = f"""
export GIT_DIR=/dev/shm/git GIT_WORK_TREE=$PWD
cp -R {patches.BASE}/git $GIT_DIR
git update-index -q --refresh
cp $GIT_DIR/index {OUT_DIR}
"""


class TestsDoNotBuild(Fault):
    """On the tree before the fix. After validation it is a fault of ours, and never a patch's."""

    __test__ = False


@dataclass(frozen=True)
class KernelWorkbench(Workbench):
    # The builds of one repository share what they have compiled. No agent or patch ever sees that.
    repository: str

    def prepare(self) -> None:
        self._ground(())

    def run_tests(
        self, changes: Sequence[Change], hidden: Sequence[Change], selection: Sequence[str], seconds: int = 0
    ) -> TestRun:
        harness = self.harness
        try:
            ground = self._ground(hidden)
        except BuildFailed as error:
            raise TestsDoNotBuild(str(error)) from error
        name, path, content, canary_id = harness.canary.hatch(beside=_LAST_LINKED)
        # Code can read the canary's name from KUnit's table. Only by running it does it get three times this.
        secret = 10**15 + secrets.randbelow(10**15)
        proof, content = b"%d" % (3 * secret) if _SECRET in content else b"", content.replace(_SECRET, b"%d" % secret)
        laid = self.trees.with_changes(self.base, [*changes, self.trees.add_file(path, content)])
        # The patch and the hidden files have no path in common, so it applies with them there.
        build = Command(
            ["sh", "-ec", f"{patches.APPLY_COMMAND}\n{harness.set_up}"],
            {**harness.variables, CANARY_FILE: path},
            stdin=self.trees.diff(self.base, laid),
            seconds=BUILD_SECONDS,
        )
        with open_sandbox(self._plan(ground, files=harness.files)) as box:
            if not (built := box.run(build)).ok:
                raise BuildFailed(without_canary_name(built, name).log)
            result = box.run(Command(harness.test, harness.variables, seconds=seconds or harness.test_seconds))
        suites = ktap.parse(result.stdout)
        statuses = ktap.statuses(suites, {**harness.suites, name: path})
        canary = statuses.get(canary_id) if proof in result.stdout else None
        # A log starts at the results, since each boot warns of things that have no bearing on them.
        if start := _RESULTS.search(result.stdout):
            result = replace(result, stdout=result.stdout[start.start() :])
        wanted = set(selection or harness.suites.values())
        statuses = {test: status for test, status in statuses.items() if file_of(test) in wanted}
        reasons = ktap.skip_reasons(suites, harness.suites)
        return TestRun(statuses, canary, without_canary_name(result, name), built.seconds, reasons)

    @contextmanager
    def open_agent_sandbox(self, extra: Mapping[str, Path] | None = None) -> Iterator[AgentSandbox]:
        ground, history, ignored = self._ground(()), self._history(), self.harness.litter
        plan = self._plan(ground, layers={patches.BASE: history, **(extra or {})})
        with open_sandbox(
            replace(plan, work=lambda folder: patches.add_history(history / "git", folder, ignored))
        ) as box:
            yield AgentSandbox(box, ignored, self.harness.captured)

    def _plan(
        self, ground: Sequence[Path], layers: Mapping[str, Path] | None = None, files: Mapping[str, str] | None = None
    ) -> SandboxPlan:
        image = images.IMAGES[self.harness.environment.image]
        return SandboxPlan(image, self.harness.limits, layers or {}, files or {}, under_work=ground)

    def _ground(self, hidden: Sequence[Change]) -> list[Path]:
        """The base tree with those files in it, and its build. So an agent's build has nothing of the hidden tests."""
        harness, tree = self.harness, self.trees.with_changes(self.base, hidden) if hidden else self.base
        checkout = link_farms.checkout(self.trees, tree)
        image = images.built_digest(images.IMAGES[harness.environment.image], architecture())
        key = digest_of([checkout.name, self.repository, image, harness.set_up, harness.variables, harness.files])
        return [checkout, caches.get_or_build("builds", key[:32], lambda entry: self._build(checkout, entry))]

    def _build(self, checkout: Path, into: Path) -> None:
        compiled = caches.get_or_build(
            "compiled", digest_of([self.repository, ownership.uid()])[:32], ownership.hand_over
        )
        plan = replace(self._plan([checkout], files=self.harness.files), kept={COMPILER_CACHE: compiled})
        variables = {**self.harness.variables, IS_COLD: "1"}
        with caches.scratch() as folder, open_sandbox(plan) as box:
            if not (
                result := box.run(Command(["sh", "-ec", self.harness.set_up], variables, seconds=BUILD_SECONDS))
            ).ok:
                raise BuildFailed(result.log)
            box.export(WORK_DIR, written := folder / "written")
            if (written / BUILD_DIR).is_symlink() or not (written / BUILD_DIR).is_dir():
                raise BuildFailed(f"The build left no folder {BUILD_DIR}.")
            (written / BUILD_DIR).rename(into / BUILD_DIR)
        link_farms.settle(into, is_shared=lambda name: name.endswith((".o", ".cmd")))
        ownership.hand_over(into)

    def _history(self) -> Path:
        checkout = link_farms.checkout(self.trees, self.base)
        return caches.get_or_build("histories", checkout.name, lambda entry: self._write_history(checkout, entry))

    def _write_history(self, checkout: Path, into: Path) -> None:
        """As a capture wants it, and in `git` the few files of an agent's repository, which borrows the objects."""
        self.trees.write_one_commit(
            self.base, into, lambda objects: link_farms.link_objects(self.trees, self.base, objects)
        )
        with caches.scratch() as folder:
            shutil.copytree(into, own := folder / "git", ignore=shutil.ignore_patterns("objects"))
            (own / "objects/info").mkdir(parents=True)
            (own / "objects/info/alternates").write_text(f"{patches.BASE}/objects\n")
            own.rename(into / "git")
        # An index that knows the files as a sandbox sees them spares every `git status` from reading them all.
        with open_sandbox(self._plan([checkout], layers={patches.BASE: into})) as box:
            result, index = box.run(Command(["sh", "-ec", _REFRESH])), box.read("index", 512 * MB)
        if not (result.ok and index):
            raise Fault(f"The tree could not be indexed. {result.log}")
        for place in (into, into / "git"):
            (place / "index").write_bytes(index)
