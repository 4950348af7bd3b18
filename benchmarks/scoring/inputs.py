"""The inputs of scoring: tasks, entrants and their attempts. A snapshot stores subclasses of these values."""

import calendar
import operator
from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt

from fullbench.util.values import Value

Outcome = Literal["passed", "failed", "provider_error", "infra_error", "cancelled", "pending"]


def cutoff_date(cutoff: str) -> date:
    """Returns the date of a model's training cutoff. A cutoff given only as a month means that month's last day."""
    year, month, *day = map(int, cutoff.split("-"))
    return date(year, month, day[0] if day else calendar.monthrange(year, month)[1])


Cutoff = Annotated[
    str, Field(pattern=r"^[12]\d{3}-\d\d(-\d\d)?$"), AfterValidator(lambda text: cutoff_date(text) and text)
]


class ScoredTask(Value):
    """A task as scoring sees it: its id, and the day on which its change became public."""

    ref: str
    public_date: date


class ScoredAttempt(Value):
    """One attempt by one entrant on one task."""

    task: str
    arm: Literal["a", "b"]
    repetition: int
    outcome: Outcome
    # Model cost, and the agent's wall time.
    microdollars: NonNegativeInt | None = None
    milliseconds: NonNegativeInt | None = None
    stopped: Literal["time", "spending", "memory", "disk", "output"] | None = None
    reason: str = ""
    # The SHA-256 of its patch, or the reason that the patch was not stored.
    patch: str | None = None
    patch_absent: Literal["withheld", "too_large"] | None = None
    # If it was carried forward from an earlier run, the day on which it was really run.
    ran_on: date | None = Field(default=None, exclude_if=operator.not_)

    @property
    def is_valid(self) -> bool:
        """True if the attempt was graded. Errors and cancellations do not count towards a score."""
        return self.outcome in ("passed", "failed")


class ScoredEntrant(Value):
    """One entrant in one run. Entrants with the same setup digest are reruns of each other."""

    id: str
    name: str
    setup: str
    run: int
    run_finished: bool
    is_control: bool = False
    cutoff: Cutoff | None = None
    limit_microdollars: NonNegativeInt | None = None
    # What the gateway saw that should not have been: another model, or a provider-side tool.
    irregularities: tuple[str, ...] = ()
    unranked_by_owner: str = ""
    # Its client is the creator's own, whose package could hold the answers.
    has_own_agent: bool = Field(default=False, exclude_if=operator.not_)
    attempts: tuple[ScoredAttempt, ...]
