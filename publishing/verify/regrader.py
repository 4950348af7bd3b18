"""Grades a snapshot's patches again in this machine's sandboxes, for `fullbench verify --regrade`."""

import hashlib
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from typing import NamedTuple

from django.conf import settings
from pydantic import ValidationError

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
from mining.source_settings import SourceSettings
from publishing.snapshot.formats import SourceFacts, TaskFacts
from publishing.verify import rebuild, signed_json
from publishing.verify.signed_json import CheckFailed
from publishing.verify.targets import Missing
from sandboxes import backends
from sandboxes.diagnostics import doctor
from sandboxes.workbench.base import Workbench

_NO_PATCH_REASONS = {
    "withheld": "the patch was withheld",
    "too_large": "the patch was too large to keep",
    None: "the agent left nothing that could be read as a patch",
}
# A patch that failed for one of these reasons may pass on a faster or larger machine.
_RESOURCE_LIMITS = ("timeout", "out_of_memory", "out_of_disk")


class _NamedAttempt(NamedTuple):
    entrant_name: str
    attempt: ScoredAttempt


@dataclass
class RegradeCounts:
    """The number of attempts that were graded again with the same outcome, and the number skipped for each reason."""

    graded: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    skipped_passes: int = 0

    def require_some_graded(self) -> str:
        """Returns the counts as sentences. Raises `CheckFailed` if nothing was graded."""
        if not self.graded:
            raise CheckFailed(f"Nothing could be checked. {self}")
        return str(self)

    def __str__(self) -> str:
        graded = f"{format_count(self.graded, 'attempt')} graded again, each with the same outcome."
        if not self.skipped:
            return f"{graded} None was skipped."
        reasons = "; ".join(f"{count:,} where {reason}" for reason, count in self.skipped.most_common(5))
        skipped = f"{self.skipped.total():,} skipped, {self.skipped_passes:,} of them recorded as passed"
        return f"{graded} {skipped}: {reasons}."


@dataclass(frozen=True)
class Regrader:
    """Grades a page's published patches again in this machine's sandboxes, and compares the outcomes with the page's.

    Tasks are graded in parallel, and attempts with identical patches share one grading.
    """

    source: SourceFacts
    tasks: Sequence[TaskFacts]
    entrants: Sequence[RecordedEntrant]
    # Takes a SHA-256, and returns the file or raises `Missing`.
    read_blob: Callable[[str], bytes]
    counts: RegradeCounts = field(default_factory=RegradeCounts)
    _counts_lock: threading.Lock = field(default_factory=threading.Lock)

    def run(self, progress: Progress) -> str:
        """Does `grade_all`, and returns how many were graded or skipped. Raises `CheckFailed` if none was graded."""
        self.grade_all(progress)
        return self.counts.require_some_graded()

    def skip_all(self, reason: str) -> None:
        for attempt in (attempt for entrant in self.entrants for attempt in entrant.attempts if attempt.is_valid):
            self._skip(attempt, reason)

    def grade_all(self, progress: Progress) -> None:
        """Grades the patch of every valid attempt again. Raises `CheckFailed` as soon as an outcome differs."""
        source = self._fetch_source()
        attempts_by_task: dict[str, list[_NamedAttempt]] = defaultdict(list)
        for entrant in self.entrants:
            for attempt in entrant.attempts:
                if attempt.is_valid:
                    attempts_by_task[attempt.task].append(_NamedAttempt(entrant.name, attempt))
        stop = threading.Event()

        def regrade_until_stopped(task: TaskFacts) -> None:
            with interrupts.when(stop.is_set):
                interrupts.check()
                self._regrade_task(source, task, attempts_by_task[task.ref])

        with ThreadPoolExecutor(settings.SLOTS) as pool:
            try:
                progress(0, len(self.tasks))
                futures = [pool.submit(regrade_until_stopped, task) for task in self.tasks]
                for done, future in enumerate(as_completed(futures), 1):
                    future.result()
                    progress(done, len(self.tasks))
            finally:
                stop.set()

    def _fetch_source(self) -> Source:
        """Fetches the snapshot's repository into a mirror, and returns an unsaved `Source` for that repository.

        It first refuses if this machine cannot run the snapshot's recipe.
        """
        backends.current_backend()
        # A snapshot may name only a repository that could have been mined here.
        repository = sources.resolve_repository(self.source.repository)
        _require_public_settings(self.source)
        source = Source(
            repository=repository, recipe=self.source.recipe, settings=self.source.settings, since=self.source.since
        )
        if problem := doctor.recipe_problem(source.effective_recipe):
            raise problem
        mirrors.fetch(repository, source.history_since())
        return source

    def _regrade_task(self, source: Source, task: TaskFacts, attempts: list[_NamedAttempt]) -> None:
        if not re.fullmatch(r"[0-9a-f]{40,64}", task.commit):
            raise CheckFailed(f"Task {task.ref} names no commit.")
        complaint = f"Task {task.ref} is not well defined"
        definition = signed_json.parse_strictly(Definition, self._verified_blob(task.digest), complaint)
        attempts_by_patch: dict[str, list[_NamedAttempt]] = defaultdict(list)
        try:
            with rebuild.open_workbench(source, task, definition) as workbench:
                if grader.grade_changes(workbench, definition.blueprint, []).outcome == "passed":
                    raise CheckFailed(f"Task {task.ref} is passed with no change at all.")
                for named in attempts:
                    if named.attempt.patch:
                        attempts_by_patch[named.attempt.patch].append(named)
                    else:
                        self._skip(named.attempt, _NO_PATCH_REASONS[named.attempt.patch_absent])
                for digest, same_patch in attempts_by_patch.items():
                    self._regrade_patch(workbench, definition.blueprint, self._verified_blob(digest), same_patch)
        except rebuild.Unbuildable as error:
            for named in attempts:
                self._skip(named.attempt, f"the task could not be rebuilt, since {error}")

    def _regrade_patch(
        self, workbench: Workbench, blueprint: Blueprint, patch: bytes, attempts: list[_NamedAttempt]
    ) -> None:
        verdict = grader.grade(workbench, blueprint, patch)
        outcomes = {verdict.outcome}
        # One flaky run is no proof of a false record, so a patch that disagrees is graded twice.
        if any(attempt.outcome != verdict.outcome for _, attempt in attempts):
            outcomes.add(grader.grade(workbench, blueprint, patch).outcome)
        for entrant_name, attempt in attempts:
            if attempt.outcome in outcomes:
                with self._counts_lock:
                    self.counts.graded += 1
            elif attempt.outcome == "failed" and attempt.reason in _RESOURCE_LIMITS:
                self._skip(attempt, "the operator's machine met a limit that this one did not")
            else:
                raise CheckFailed(
                    f"On task {attempt.task}, attempt {attempt.arm}{attempt.repetition} of {entrant_name} is recorded "
                    f"as {attempt.outcome}, but its patch {verdict.outcome} here twice: "
                    f"{grader.REASON_DESCRIPTIONS[verdict.reason]}."
                )

    def _skip(self, attempt: ScoredAttempt, reason: str) -> None:
        with self._counts_lock:
            self.counts.skipped[reason] += 1
            if attempt.outcome == "passed":
                self.counts.skipped_passes += 1

    def _verified_blob(self, digest: str) -> bytes:
        if not re.fullmatch(r"[0-9a-f]{64}", digest):
            raise CheckFailed(f"It names a file as {digest[:70]!r}, which is no SHA-256.")
        try:
            content = self.read_blob(digest)
        except Missing as missing:
            raise CheckFailed(missing.message) from missing
        if hashlib.sha256(content).hexdigest() != digest:
            raise CheckFailed(f"The file that is served as {digest} has another SHA-256.")
        return content


def _require_public_settings(source: SourceFacts) -> None:
    """Raises `CheckFailed` unless a snapshot's settings are ones that a public benchmark can have."""
    try:
        is_public = not SourceSettings.model_validate(source.settings).find_private_only()
    except ValidationError:
        is_public = False
    if not is_public:
        raise CheckFailed("Its settings are not ones that this Fullbench allows a public benchmark.")
