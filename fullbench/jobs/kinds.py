"""The table of job kinds, which says how each model's jobs are run. Apps register theirs in `AppConfig.ready`."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any, Generic

from django.db.models import Q

from fullbench.jobs.models import J, JobQuerySet


class Lane(StrEnum):
    """One of a worker's two job queues: `quick` for short jobs, and `sandbox` for jobs that open a sandbox.

    They are separate so that short jobs never wait behind long jobs.
    """

    # Mining, drafting and mail.
    QUICK = "quick"
    # Every job that opens a sandbox.
    SANDBOX = "sandbox"


# A function that writes a job's result. It is called at most once, in the transaction that marks the job done.
RecordResult = Callable[[], object]


class Paused(Exception):
    """The exception that a job raises if it may not start yet.

    The job is paused, with the exception's message as the reason, until something queues it again.
    """

    def __init__(self, reason: str, first_command: str = "") -> None:
        super().__init__(reason)
        self.first_command = first_command


class Postponed(Exception):
    """The exception that a job raises to be tried again at a given time, no matter how often it has failed."""

    def __init__(self, reason: str, until: datetime) -> None:
        super().__init__(reason)
        self.until = until


@dataclass(frozen=True)
class JobKind(Generic[J]):
    """The description of one model's jobs: what they do, in which lane, and on which machines."""

    model: type[J]
    lane: Lane
    # Does the slow part, outside any transaction. A `Refusal` fails the job, and any other error is retried.
    work: Callable[[J], RecordResult]
    # Called in the transaction that marks the job failed.
    give_up: Callable[[J], object] = lambda job: None
    # Selects the jobs that this process is able to run.
    able: Callable[[], Q] = Q
    # The fields by which jobs are ordered. The first must be a number.
    order: tuple[str, ...] = ("pk",)
    # Selects the jobs that this machine is equipped for. A worker leaves the rest to others. A command tries them
    # anyway, so that it can say what is missing.
    fits: Callable[[], Q] = Q
    # A field, and a test of whether this machine has cached what the field's value names. A job that passes may be
    # taken a little before its turn.
    prefers: tuple[str, Callable[[str], bool]] | None = None

    def jobs(self) -> JobQuerySet[J]:
        """Returns every job of this kind."""
        return JobQuerySet(self.model)

    def for_workers(self) -> JobQuerySet[J]:
        """Returns the jobs of this kind that a worker on this machine may take."""
        return self.jobs().filter(self.fits())


JOB_KINDS: dict[type[Any], JobKind[Any]] = {}


def register(kind: JobKind[Any]) -> None:
    """Adds a kind of job to the table, so that workers and commands run it."""
    JOB_KINDS[kind.model] = kind


def in_lane(lane: Lane) -> list[JobKind[Any]]:
    """Returns the kinds of job that run in a lane."""
    return [kind for kind in JOB_KINDS.values() if kind.lane == lane]
