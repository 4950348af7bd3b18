"""Derives a run's state from its attempts. A run stores no state, and every interface asks this module."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from django.db.models import Count

from benchmarks.runs.costs import budgets
from benchmarks.runs.models import GRADED_OUTCOMES, Attempt, Probe, Run
from fullbench.jobs.models import JobState


class RunState(StrEnum):
    """The state of a run. Starting the same plan again resumes a run that is paused, cancelled or incomplete."""

    RUNNING = "running"
    # Stopped by its budget, a missing key or Ctrl-C.
    PAUSED = "paused"
    CANCELLED = "cancelled"
    # Every attempt has ended, and some were lost to errors.
    INCOMPLETE = "incomplete"
    # Every attempt is graded.
    FINISHED = "finished"


@dataclass(frozen=True)
class RunStatus:
    """A run's progress at one moment."""

    run: Run
    # The number of attempts with each outcome. An attempt that has no outcome yet is counted under its JobState.
    counts: Counter[str]

    @property
    def state(self) -> RunState:
        if self.graded == self.total:
            return RunState.FINISHED
        if not self.counts[JobState.RUNNING] and self.paused_job:
            return RunState.PAUSED
        if self.unfinished:
            return RunState.RUNNING
        if self.counts[JobState.CANCELLED]:
            return RunState.CANCELLED
        return RunState.INCOMPLETE

    @property
    def total(self) -> int:
        return self.counts.total()

    @property
    def graded(self) -> int:
        return sum(self.counts[outcome] for outcome in GRADED_OUTCOMES)

    @property
    def unfinished(self) -> int:
        """The number of attempts that are queued or running."""
        return self.counts[JobState.QUEUED] + self.counts[JobState.RUNNING]

    @property
    def is_open(self) -> bool:
        """True if the run has attempts that cancelling would stop."""
        return bool(self.unfinished or self.counts[JobState.PAUSED])

    @property
    def can_resume(self) -> bool:
        return self.state not in (RunState.RUNNING, RunState.FINISHED)

    @cached_property
    def paused_job(self) -> Probe | Attempt | None:
        return None if self.graded == self.total else self.run.paused_job()

    @property
    def pause_reason(self) -> str:
        """The reason why some of the run's jobs are paused, or an empty string if none is."""
        return self.paused_job.error if self.paused_job else ""

    @property
    def is_budget_spent(self) -> bool:
        return self.pause_reason == budgets.BUDGET_SPENT

    @cached_property
    def last_lost_attempt(self) -> Attempt | None:
        """The newest attempt that ended with an error in place of a verdict."""
        return None if self.graded == self.total else self.run.attempts().filter(state=JobState.FAILED).last()

    @property
    def last_error(self) -> str:
        return self.last_lost_attempt.error if self.last_lost_attempt else ""


def load_status(run: Run) -> RunStatus:
    """Returns a run's status. One query gives all the counts, so they agree even while attempts are ending."""
    counts: Counter[str] = Counter()
    for outcome, state, count in run.attempts().values_list("outcome", "state").annotate(Count("pk")):
        counts[outcome or state] += count
    return RunStatus(run, counts)
