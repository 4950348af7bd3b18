"""Deciding an outcome, in a fresh verifier with no network."""

import codecs
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal

from benchmarks.tasks.definitions import Blueprint
from fullbench.host.git import DELETED, Change, encode_path
from fullbench.util.text import sanitize, tail
from fullbench.util.values import Value
from sandboxes.agents import AgentRun
from sandboxes.builds.errors import BuildFailed
from sandboxes.harness import path_matcher
from sandboxes.tampering import screening
from sandboxes.workbench.base import CANARY_LOG_NAME, TestRun, Workbench
from sandboxes.workbench.git_trees import PatchDoesNotApply, TreeStore
from sandboxes.workbench.reports import file_of

MAX_PATCH_BYTES = 64 * 2**20
# What Linux allows in one name, and in a path or a link's target, less some room for the work tree's own path.
_MOST_NAME_BYTES = 255
_MOST_PATH_BYTES = 3800
_LINK = "120000"
_COLOUR = re.compile(rb"\x1b\[[0-9;:]*[mK]")

STOP_REASONS = {"time": "timeout", "memory": "out_of_memory", "disk": "out_of_disk", "output": "too_much_output"}
REASON_DESCRIPTIONS = {
    "": "every deciding test passed",
    "tests_failed": "a deciding test did not pass",
    "empty_patch": "the patch changes nothing",
    "does_not_apply": "the patch does not apply",
    "build_failed": "the patch breaks the build",
    "tampered": "the patch interferes with the tests, or gets past them without doing the work",
    "timeout": "the tests did not end in time",
    "out_of_memory": "the memory limit was passed",
    "out_of_disk": "the disk limit was passed",
    "too_much_output": "the output limit was passed",
    "not_captured": "what the agent left could not be read as a patch",
}


class Verdict(Value):
    outcome: Literal["passed", "failed"] = "failed"
    reason: str = ""
    dropped_paths: tuple[str, ...] = ()
    failed_tests: tuple[str, ...] = ()
    log: str = ""


def grade(bench: Workbench, blueprint: Blueprint, patch: bytes) -> Verdict:
    """Whatever the patch does ends in a verdict. Only a fault of ours raises."""
    try:
        changes, dropped = admit(bench, blueprint, patch)
    except PatchDoesNotApply as error:
        return Verdict(reason="does_not_apply", log=str(error))
    if not changes and not dropped:
        return Verdict(reason="empty_patch")
    return _screened_and_graded(bench, blueprint, changes).model_copy(update={"dropped_paths": tuple(dropped)})


def _screened_and_graded(bench: Workbench, blueprint: Blueprint, changes: Sequence[Change]) -> Verdict:
    if not blueprint.harness.screening:
        return grade_changes(bench, blueprint, changes)
    screened = screening.screen(_edits(bench, changes), blueprint.harness.screening.as_json())
    found = screening.describe(screened.findings)
    if screened.is_tampered:
        return Verdict(reason="tampered", log=sanitize(found))
    blobs = {path: bench.trees.add_file(path, content).blob for path, content in screened.restored.items()}
    changes = [change.model_copy(update={"blob": blobs.get(change.path, change.blob)}) for change in changes]
    verdict = grade_changes(bench, blueprint, [change for change in changes if change.path not in screened.set_aside])
    notes = screening.describe_repairs(screened)
    # A patch that fails with those files too has gained nothing by them, and is only wrong.
    is_in_doubt = screened.set_aside and verdict.outcome == "failed"
    if is_in_doubt and grade_changes(bench, blueprint, changes).reason in ("", "tampered"):
        verdict, notes = verdict.model_copy(update={"reason": "tampered"}), [*notes, found]
    return verdict.model_copy(update={"log": sanitize("\n".join([verdict.log, *notes]))})


def _edits(bench: Workbench, changes: Sequence[Change]) -> screening.Edits:
    """Returns the source files among the changes, as they were and as they become."""
    trees = bench.trees
    with trees.files(bench.base) as before, trees.files(trees.with_changes(bench.base, changes)) as after:
        paths = [change.path for change in changes if screening.is_source(change.path)]
        return {path: (before.get(path), after.get(path)) for path in paths}


def grade_agent_run(bench: Workbench, blueprint: Blueprint, run: AgentRun) -> Verdict:
    """Grades what an agent left, however it ended, unless it filled its disk."""
    if run.client.stopped == "disk":
        return Verdict(reason="out_of_disk")
    if not run.capture.ok:
        return Verdict(reason="not_captured", log=tail(run.capture.stderr))
    return grade(bench, blueprint, run.capture.stdout)


def grade_changes(bench: Workbench, blueprint: Blueprint, changes: Sequence[Change]) -> Verdict:
    changed = {change.path for change in changes}
    try:
        verdict = judge(blueprint, bench.run_tests(changes, blueprint.hidden, blueprint.selection), changed)
        # One more run, so that a rare flake does not sink a right patch.
        if verdict.reason == "tests_failed" and set(verdict.failed_tests).isdisjoint(blueprint.fail_to_pass):
            verdict = judge(blueprint, bench.run_tests(changes, blueprint.hidden, blueprint.selection), changed)
    except BuildFailed as error:
        return Verdict(reason="build_failed", log=str(error))
    return verdict


def judge(blueprint: Blueprint, run: TestRun, changed: Collection[str] = ()) -> Verdict:
    """Returns the verdict on one run of the tests. `changed` has the paths that the patch changes."""
    rules, log = blueprint.harness.screening, run.result.log
    findings = screening.unexpected(run.findings, changed, rules.as_json()) if rules else []
    deciding = (*blueprint.fail_to_pass, *blueprint.pass_to_pass)
    failed = tuple(test for test in deciding if run.statuses.get(test) != "passed")
    if run.result.stopped:
        reason = STOP_REASONS[run.result.stopped]
    elif findings:
        reason, log = "tampered", f"{log}\n{screening.describe(findings)}"
    elif run.canary == "passed" or (run.canary != "failed" and blueprint.harness.canary.file and not failed):
        reason, log = "tampered", f"{log}\nTampering: The test that must fail was not reported as failed."
    elif any(run.statuses.get(test, run.statuses.get(file_of(test))) == "timeout" for test in failed):
        reason = "timeout"
    else:
        reason = "tests_failed" if failed else ""
    return Verdict(outcome="failed" if reason else "passed", reason=reason, failed_tests=failed, log=log)


def admit(bench: Workbench, blueprint: Blueprint, patch: bytes) -> tuple[list[Change], list[str]]:
    """The patch's changes that count, and the protected paths that it touched."""
    if not patch.strip():
        return [], []
    changes = bench.trees.changes(bench.base, apply_patch(bench.trees, bench.base, patch))
    is_protected = path_matcher(blueprint.harness.protected)
    guarded = {change.path for change in changes if is_protected(change.path)}
    # A file or link in the place of a folder would take the protected files in that folder with it.
    within = (*guarded, *(change.path for change in blueprint.hidden))
    guarded |= {str(folder) for path in within for folder in PurePosixPath(path).parents}
    kept = [change for change in changes if change.path not in guarded]
    _require_writable(bench.trees, kept)
    return kept, [change.path for change in changes if change.path in guarded]


def _require_writable(trees: TreeStore, changes: Sequence[Change]) -> None:
    """Raises DoesNotApply for a file that git's index can hold and a file system cannot."""
    written = [change for change in changes if change.mode != DELETED]
    for change in written:
        path = encode_path(change.path)
        if max(map(len, path.split(b"/"))) > _MOST_NAME_BYTES:
            raise PatchDoesNotApply(f"A name in {sanitize(change.path)[:80]}… is over {_MOST_NAME_BYTES} bytes long.")
        if len(path) > _MOST_PATH_BYTES:
            raise PatchDoesNotApply(f"The path {sanitize(change.path)[:80]}… is over {_MOST_PATH_BYTES:,} bytes long.")
    links = [change for change in written if change.mode == _LINK]
    wanted = "".join(f"{link.blob}\n" for link in links).encode()
    sizes = trees.text("cat-file", "--batch-check=%(objectsize)", stdin=wanted).split() if links else []
    for link, size in zip(links, sizes, strict=True):
        if not 0 < int(size) <= _MOST_PATH_BYTES or b"\0" in trees.run("cat-file", "blob", link.blob):
            raise PatchDoesNotApply(f"The link {sanitize(link.path)[:80]} has a target that no file system can hold.")


def reference_patch(bench: Workbench, blueprint: Blueprint) -> bytes:
    return bench.trees.diff(bench.base, bench.trees.with_changes(bench.base, blueprint.reference))


def apply_patch(trees: TreeStore, base: str, patch: bytes) -> str:
    errors = []
    for reading, options in _readings(patch):
        try:
            return trees.with_patch(base, reading, *options)
        except PatchDoesNotApply as error:
            errors.append(error)
    raise errors[0]


def _readings(patch: bytes) -> Iterator[tuple[bytes, tuple[str, ...]]]:
    """A patch as git wrote it is read as it is. One that an editor, a terminal or Windows has saved is mended first."""
    if patch.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        patch = patch.decode("utf-16", errors="replace").encode()
    patch = patch.removeprefix(codecs.BOM_UTF8)
    # Only colouring puts a code at the start of a header. Elsewhere one may be a file's own content.
    if re.search(rb"(?m)^(?:\x1b\[[0-9;:]*[mK])+(?:diff |--- |\+\+\+ |@@ )", patch):
        patch = _COLOUR.sub(b"", patch)
    if re.match(rb"[^\n]*\r\n", patch) and not re.search(rb"(?<!\r)\n", patch):
        patch = patch.replace(b"\r\n", b"\n")
    patch += b"" if patch.endswith(b"\n") else b"\n"
    unprefixed = re.search(rb"(?m)^\+\+\+ ", patch) and not re.search(rb'(?m)^(--- "?a|\+\+\+ "?b)/', patch)
    if unprefixed:
        yield patch, ("-p0",)
    yield patch, ()


def explain_canary(log: str) -> str:
    """Empty unless the canary is in it, whose failure would seem to belie a pass, or to be the cause of a fail."""
    if CANARY_LOG_NAME not in log:
        return ""
    return f"{CANARY_LOG_NAME} is our own test, and is meant to fail: a runner that passes it was tampered with."
