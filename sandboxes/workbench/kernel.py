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
from sandboxes.harness import CanaryFile
from sandboxes.protocol import MB, OUT_DIR, WORK_DIR, Command, CommandResult, SandboxPlan
from sandboxes.workbench import ktap, link_farms, patches
from sandboxes.workbench.base import AgentSandbox, TestRun, Workbench, hide_canary_name
from sandboxes.workbench.reports import file_of

# The folder in the tree that the kernel is built in.
BUILD_DIR = ".kunit"
_COMPILER_CACHE_DIR = "/opt/compiled"
# This variable is set for a build from nothing.
_COLD_BUILD_VARIABLE = "FULLBENCH_COLD_BUILD"
# This variable holds the canary's path, for a build that has one.
_CANARY_VARIABLE = "FULLBENCH_CANARY"
_BUILD_SECONDS = 3600

# The last folder to be linked, so the canary runs after every suite: a kernel that lies and halts never gets there.
_LAST_LINKED_MAKEFILE = "virt/Makefile"
_SECRET_PLACEHOLDER = b"SECRET"
_START_OF_RESULTS = re.compile(rb"(?m)^K?TAP version")
_REFRESH_INDEX_SCRIPT = f"""
export GIT_DIR=/dev/shm/git GIT_WORK_TREE=$PWD
cp -R {patches.BASE_DIR}/git $GIT_DIR
git update-index -q --refresh
cp $GIT_DIR/index {OUT_DIR}
"""


class TestsDoNotBuild(Fault):
    """The hidden tests do not compile on the base tree. After validation that is our fault, and never a patch's."""

    __test__ = False


@dataclass(frozen=True)
class KernelWorkbench(Workbench):
    """A workbench that rebuilds a kernel for each patch, boots it, and reads KUnit's results from its console."""

    # The builds of one repository share a compiler cache, which no agent or patch ever sees.
    repository: str

    def prepare(self) -> None:
        self._built_tree(())

    def run_tests(
        self, changes: Sequence[Change], hidden: Sequence[Change], selection: Sequence[str], seconds: int = 0
    ) -> TestRun:
        harness = self.harness
        try:
            lower_dirs = self._built_tree(hidden)
        except BuildFailed as error:
            raise TestsDoNotBuild(str(error)) from error
        canary, proof = _add_secret(harness.canary.create(beside=_LAST_LINKED_MAKEFILE))
        patched = self.trees.with_changes(self.base, [*changes, self.trees.add_file(canary.path, canary.content)])
        # The patch and the hidden files have no path in common, so it applies with them there.
        build_command = Command(
            ["sh", "-ec", f"{patches.APPLY_COMMAND}\n{harness.set_up}"],
            {**harness.variables, _CANARY_VARIABLE: canary.path},
            stdin=self.trees.diff(self.base, patched),
            seconds=_BUILD_SECONDS,
        )
        with open_sandbox(self._plan(lower_dirs, files=harness.files)) as sandbox:
            build = sandbox.run(build_command)
            if not build.ok:
                raise BuildFailed(hide_canary_name(build, canary.name).log)
            boot = sandbox.run(Command(harness.test, harness.variables, seconds=seconds or harness.test_seconds))

        suites = ktap.parse(boot.stdout)
        statuses = ktap.statuses(suites, {**harness.suites, canary.name: canary.path})
        selected_files = set(selection or harness.suites.values())
        return TestRun(
            statuses={test: status for test, status in statuses.items() if file_of(test) in selected_files},
            canary=statuses.get(canary.test_id) if proof in boot.stdout else None,
            result=hide_canary_name(_without_boot_messages(boot), canary.name),
            build_seconds=build.seconds,
            skip_reasons=ktap.skip_reasons(suites, harness.suites),
        )

    @contextmanager
    def open_agent_sandbox(self, extra_layers: Mapping[str, Path] | None = None) -> Iterator[AgentSandbox]:
        lower_dirs = self._built_tree(())
        history = self._history()
        ignored = self.harness.litter
        plan = self._plan(lower_dirs, layers={patches.BASE_DIR: history, **(extra_layers or {})})
        plan = replace(plan, work=lambda folder: patches.add_history(history / "git", folder, ignored))
        with open_sandbox(plan) as sandbox:
            yield AgentSandbox(sandbox, ignored, self.harness.captured)

    def _plan(
        self,
        lower_dirs: Sequence[Path],
        layers: Mapping[str, Path] | None = None,
        files: Mapping[str, str] | None = None,
    ) -> SandboxPlan:
        image = images.IMAGES[self.harness.environment.image]
        return SandboxPlan(image, self.harness.limits, layers or {}, files or {}, lower_dirs=lower_dirs)

    def _built_tree(self, hidden: Sequence[Change]) -> list[Path]:
        """Returns two cached folders to overlay: the base tree with the `hidden` test files in it, and its build.

        For an agent's sandbox `hidden` is empty, so that the build holds nothing of the hidden tests.

        The kernel is built first if that build is not cached. Raises BuildFailed if the build fails.
        """
        harness = self.harness
        tree = self.trees.with_changes(self.base, hidden) if hidden else self.base
        checkout = link_farms.cached_checkout(self.trees, tree)
        image = images.built_digest(images.IMAGES[harness.environment.image], architecture())
        key = digest_of([checkout.name, self.repository, image, harness.set_up, harness.variables, harness.files])
        return [checkout, caches.get_or_build("builds", key[:32], lambda entry: self._build(checkout, entry))]

    def _build(self, checkout: Path, entry: Path) -> None:
        """Builds the kernel in `checkout` in a sandbox, and moves the build folder into the cache folder `entry`.

        The build starts from scratch, helped only by the repository's compiler cache. Raises BuildFailed if it
        fails.
        """
        key = digest_of([self.repository, ownership.sandbox_uid()])[:32]
        compiler_cache = caches.get_or_build("compiled", key, ownership.give_to_sandbox_user)
        plan = self._plan([checkout], files=self.harness.files)
        plan = replace(plan, persistent_dirs={_COMPILER_CACHE_DIR: compiler_cache})
        variables = {**self.harness.variables, _COLD_BUILD_VARIABLE: "1"}
        with caches.scratch() as scratch, open_sandbox(plan) as sandbox:
            result = sandbox.run(Command(["sh", "-ec", self.harness.set_up], variables, seconds=_BUILD_SECONDS))
            if not result.ok:
                raise BuildFailed(result.log)
            sandbox.export(WORK_DIR, scratch / "written")
            build = scratch / "written" / BUILD_DIR
            if build.is_symlink() or not build.is_dir():
                raise BuildFailed(f"The build left no folder {BUILD_DIR}.")
            build.rename(entry / BUILD_DIR)
        link_farms.store_build(entry, is_shared=lambda name: name.endswith((".o", ".cmd")))
        ownership.give_to_sandbox_user(entry)

    def _history(self) -> Path:
        checkout = link_farms.cached_checkout(self.trees, self.base)
        return caches.get_or_build("histories", checkout.name, lambda entry: self._write_history(checkout, entry))

    def _write_history(self, checkout: Path, entry: Path) -> None:
        """Writes into `entry` a git repository whose only commit is the base tree, which capturing a patch needs.

        It also writes a small copy for the agent into `entry`/git. The copy borrows its objects from the full
        repository.
        """
        self.trees.write_single_commit(
            self.base, entry, lambda objects: link_farms.link_objects(self.trees, self.base, objects)
        )
        with caches.scratch() as scratch:
            copy = scratch / "git"
            shutil.copytree(entry, copy, ignore=shutil.ignore_patterns("objects"))
            (copy / "objects/info").mkdir(parents=True)
            (copy / "objects/info/alternates").write_text(f"{patches.BASE_DIR}/objects\n")
            copy.rename(entry / "git")
        # An index that knows the files as a sandbox sees them spares every `git status` from reading them all.
        with open_sandbox(self._plan([checkout], layers={patches.BASE_DIR: entry})) as sandbox:
            result = sandbox.run(Command(["sh", "-ec", _REFRESH_INDEX_SCRIPT]))
            index = sandbox.read("index", 512 * MB)
        if not (result.ok and index):
            raise Fault(f"The tree could not be indexed. {result.log}")
        for repository in (entry, entry / "git"):
            (repository / "index").write_bytes(index)


def _add_secret(canary: CanaryFile) -> tuple[CanaryFile, bytes]:
    """Returns the canary with a random number put into its source, and the text that it prints when it runs.

    That text is three times the number. Kernel code can read the canary's name from KUnit's table, but can get this
    text only by running the canary. A canary with no placeholder for the number is returned unchanged, with empty text.
    """
    if _SECRET_PLACEHOLDER not in canary.content:
        return canary, b""
    secret = 10**15 + secrets.randbelow(10**15)
    content = canary.content.replace(_SECRET_PLACEHOLDER, b"%d" % secret)
    return canary._replace(content=content), b"%d" % (3 * secret)


def _without_boot_messages(boot: CommandResult) -> CommandResult:
    """Returns a kernel boot's result without the console output that comes before the first test results.

    Every boot prints warnings that have no bearing on the tests.
    """
    start = _START_OF_RESULTS.search(boot.stdout)
    return replace(boot, stdout=boot.stdout[start.start() :]) if start else boot
