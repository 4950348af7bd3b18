"""The kinds of job. Apps add theirs when Django loads them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal

from django.db.models import Q

from fullbench.jobs.models import J, JobQuerySet

Lane = Literal["quick", "sandbox"]
LANES: tuple[Lane, ...] = ("quick", "sandbox")

# Writes a job's result. It is called at most once, in the transaction that marks the job done.
RecordResult = Callable[[], object]


class Paused(Exception):
    """Raised by work that may not start yet. The job waits, with this reason, until it is queued again."""

    def __init__(self, reason: str, first_command: str = "") -> None:
        super().__init__(reason)
        self.first_command = first_command


class Postponed(Exception):
    """Raised by work that is to be tried again at that time, however often it has failed."""

    def __init__(self, reason: str, until: datetime) -> None:
        super().__init__(reason)
        self.until = until


@dataclass(frozen=True)
class JobKind(Generic[J]):
    model: type[J]
    lane: Lane
    # The slow part, outside any transaction. A Refusal fails the job; any other error is retried.
    work: Callable[[J], RecordResult]
    # Called in the transaction that marks the job failed.
    give_up: Callable[[J], object] = lambda job: None
    # Which of these jobs this process is able to do.
    able: Callable[[], Q] = Q
    # The first is a number.
    order: tuple[str, ...] = ("pk",)
    # Which of them this machine can run. A worker leaves the rest to others, where a command tries, and says why not.
    fits: Callable[[], Q] = Q
    # A field, and whether this machine has what its value stands for. Such a job may go a little before its turn.
    prefers: tuple[str, Callable[[str], bool]] | None = None

    def jobs(self) -> JobQuerySet[J]:
        return JobQuerySet(self.model)

    def for_workers(self) -> JobQuerySet[J]:
        return self.jobs().filter(self.fits())


JOB_KINDS: dict[type[Any], JobKind[Any]] = {}


def register(kind: JobKind[Any]) -> None:
    JOB_KINDS[kind.model] = kind


def in_lane(lane: Lane) -> list[JobKind[Any]]:
    return [kind for kind in JOB_KINDS.values() if kind.lane == lane]
