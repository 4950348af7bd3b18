"""All that scoring reads. A snapshot holds these, with more beside them."""

import calendar
from datetime import date
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeInt

from fullbench.util.values import Value

Outcome = Literal["passed", "failed", "provider_error", "infra_error", "cancelled", "pending"]


def cutoff_date(cutoff: str) -> date:
    """A cutoff that is documented only as a month means that month's last day."""
    year, month, *day = map(int, cutoff.split("-"))
    return date(year, month, day[0] if day else calendar.monthrange(year, month)[1])


Cutoff = Annotated[
    str, Field(pattern=r"^[12]\d{3}-\d\d(-\d\d)?$"), AfterValidator(lambda text: cutoff_date(text) and text)
]


class ScoredTask(Value):
    ref: str
    public_date: date


class ScoredAttempt(Value):
    task: str
    arm: Literal["a", "b"]
    repetition: int
    outcome: Outcome
    # Model cost, and the agent's wall time.
    microdollars: NonNegativeInt | None = None
    milliseconds: NonNegativeInt | None = None
    stopped: Literal["time", "spending", "memory", "disk", "output"] | None = None
    reason: str = ""
    # The SHA-256 of its patch, or why that was not kept.
    patch: str | None = None
    patch_absent: Literal["withheld", "too_large"] | None = None

    @property
    def is_valid(self) -> bool:
        return self.outcome in ("passed", "failed")


class ScoredEntrant(Value):
    """One entrant in one run. Those with one setup digest are reruns of each other."""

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
    attempts: tuple[ScoredAttempt, ...]
