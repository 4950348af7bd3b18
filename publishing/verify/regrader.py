"""Grading a snapshot's patches again, in this machine's sandboxes."""

import hashlib
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field

from django.conf import settings

from benchmarks.runs.results.version_scores import RecordedEntrant
from benchmarks.scoring.inputs import ScoredAttempt
from benchmarks.tasks.definitions import Blueprint, Definition
from benchmarks.tasks.grading import grader
from fullbench.jobs.foreground import Progress
from fullbench.util import interrupts
from fullbench.util.text import format_count
from mining import sources
from mining.git import mirrors
from mining.models import Source
from publishing.snapshot.formats import SourceFacts, TaskFacts
from publishing.verify import rebuild, signed_json
from publishing.verify.signed_json import CheckFailed
from publishing.verify.targets import Missing
from sandboxes import backends
from sandboxes.diagnostics import doctor
from sandboxes.recipes import get_recipe
from sandboxes.workbench.base import Workbench

_ABSENT = {
    "withheld": "the patch was withheld",
    "too_large": "the patch was too large to keep",
    None: "the agent left nothing that could be read as a patch",
}
# A quicker or larger machine may pass what these ended.
_AT_A_LIMIT = ("timeout", "out_of_memory", "out_of_disk")

# An attempt, and the name of its entrant.
_Named = tuple[str, ScoredAttempt]


@dataclass
class Tally:
    graded: int = 0
    # By why.
    skipped: Counter[str] = field(default_factory=Counter)
    skipped_passes: int = 0

    def skip(self, attempts: Sequence[_Named], why: str) -> None:
        self.skipped[why] += len(attempts)
        self.skipped_passes += sum(attempt.outcome == "passed" for _, attempt in attempts)

    def __str__(self) -> str:
        said = f"{format_count(self.graded, 'attempt')} graded again, each with the same outcome."
        if not (skipped := +self.skipped):
            return f"{said} None was skipped."
        causes = "; ".join(f"{size:,} where {why}" for why, size in skipped.most_common(5))
        return f"{said} {skipped.total():,} skipped, {self.skipped_passes:,} of them recorded as passed: {causes}."


@dataclass(frozen=True)
class Regrader:
    source: SourceFacts
    tasks: Sequence[TaskFacts]
    entrants: Sequence[RecordedEntrant]
    find_blob: Callable[[str], bytes]
    tally: Tally = field(default_factory=Tally)
    _counting: threading.Lock = field(default_factory=threading.Lock)

    def run(self, progress: Progress) -> str:
        """Raises Failed at the first outcome that differs."""
        backends.current_backend()
        # A snapshot may name only a repository that could have been mined here.
        repository, recipe = sources.resolve_repository(self.source.repository), get_recipe(self.source.recipe)
        if problem := doctor.recipe_problem(recipe):
            raise problem
        source = Source(repository=repository, recipe=recipe.name, since=self.source.since)
        mirrors.fetch(repository, source.history_since())
        attempts: dict[str, list[_Named]] = defaultdict(list)
        for entrant in self.entrants:
            for attempt in filter(lambda each: each.is_valid, entrant.attempts):
                attempts[attempt.task].append((entrant.name, attempt))
        stop = threading.Event()

        def work(task: TaskFacts) -> None:
            with interrupts.when(stop.is_set):
                interrupts.check()
                self._task(source, task, attempts[task.ref])

        with ThreadPoolExecutor(settings.SLOTS) as pool:
            try:
                progress(0, len(self.tasks))
                for done, future in enumerate(as_completed([pool.submit(work, task) for task in self.tasks]), 1):
                    future.result()
                    progress(done, len(self.tasks))
            finally:
                stop.set()
        if not self.tally.graded:
            raise CheckFailed(f"Nothing could be checked. {self.tally}")
        return str(self.tally)

    def _task(self, source: Source, task: TaskFacts, attempts: list[_Named]) -> None:
        if not re.fullmatch(r"[0-9a-f]{40,64}", task.commit):
            raise CheckFailed(f"Task {task.ref} names no commit.")
        definition = signed_json.strictly(Definition, self._blob(task.digest), f"Task {task.ref} is not well defined")
        by_patch: dict[str, list[_Named]] = defaultdict(list)
        try:
            with rebuild.workbench(source, task, definition) as bench:
                if grader.grade_changes(bench, definition.blueprint, []).outcome == "passed":
                    raise CheckFailed(f"Task {task.ref} is passed with no change at all.")
                for name, attempt in attempts:
                    if attempt.patch:
                        by_patch[attempt.patch].append((name, attempt))
                    else:
                        self._skip([(name, attempt)], _ABSENT[attempt.patch_absent])
                for digest, alike in by_patch.items():
                    self._patch(bench, definition.blueprint, self._blob(digest), alike)
        except rebuild.Unbuildable as error:
            self._skip(attempts, f"the task could not be rebuilt, since {error}")

    def _patch(self, bench: Workbench, blueprint: Blueprint, patch: bytes, attempts: list[_Named]) -> None:
        verdicts = [grader.grade(bench, blueprint, patch)]
        # One flaky run is no proof of a false record.
        if any(attempt.outcome != verdicts[0].outcome for _, attempt in attempts):
            verdicts.append(grader.grade(bench, blueprint, patch))
        for name, attempt in attempts:
            if attempt.outcome in [verdict.outcome for verdict in verdicts]:
                with self._counting:
                    self.tally.graded += 1
            elif attempt.outcome == "failed" and attempt.reason in _AT_A_LIMIT:
                self._skip([(name, attempt)], "the operator's machine met a limit that this one did not")
            else:
                raise CheckFailed(
                    f"On task {attempt.task}, attempt {attempt.arm}{attempt.repetition} of {name} is recorded as "
                    f"{attempt.outcome}, but its patch {verdicts[0].outcome} here twice: "
                    f"{grader.REASON_DESCRIPTIONS[verdicts[0].reason]}."
                )

    def _skip(self, attempts: Sequence[_Named], why: str) -> None:
        with self._counting:
            self.tally.skip(attempts, why)

    def _blob(self, digest: str) -> bytes:
        if not re.fullmatch(r"[0-9a-f]{64}", digest):
            raise CheckFailed(f"It names a file as {digest[:70]!r}, which is no SHA-256.")
        try:
            content = self.find_blob(digest)
        except Missing as missing:
            raise CheckFailed(missing.message) from missing
        if hashlib.sha256(content).hexdigest() != digest:
            raise CheckFailed(f"The file that is served as {digest} has another SHA-256.")
        return content
