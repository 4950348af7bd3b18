"""The results of scoring: a leaderboard's rows and head-to-head pairs, as a snapshot stores them."""

from datetime import date
from typing import Literal

from benchmarks.scoring.intervals import Interval
from fullbench.util.values import Value

# The reasons for which an entrant is shown without a rank.
Unranked = Literal[
    "control",
    "unmeasured",
    "unfinished",
    "by_owner",
    "own_agent",
    "irregular",
    "attempts_lost",
    "spending_limit",
    "cutoff_too_recent",
    "no_cutoff",
]


class Counts(Value):
    """An entrant's attempts, counted by how they ended."""

    scheduled: int
    attempted: int
    valid: int
    passed: int
    provider_errors: int
    infra_errors: int
    cancelled: int
    stopped_at_limit: int


class Arms(Value):
    """The scores of an entrant's two identical arms, which should differ only by noise."""

    a: Interval | None
    b: Interval | None
    # The p-value, in parts per million.
    sign_test: int
    differ: bool


class OtherRun(Value):
    """A run of a leaderboard row's setup other than the run that is ranked. It is shown but does not count."""

    id: str
    finished: bool
    counts: Counts
    all_tasks: Interval | None


class Row(Value):
    """One setup's row on a leaderboard."""

    id: str
    name: str
    rank: int | None
    unranked: Unranked | None
    tied_with: tuple[str, ...]
    # The score on the headline tasks. Only a ranked row has one.
    headline: Interval | None
    all_tasks: Interval | None
    counts: Counts
    microdollars_per_solve: int | None
    cost_unavailable: Literal["none_passed", "price_unknown"] | None
    median_milliseconds: int | None
    arms: Arms
    reruns: int
    other_runs: tuple[OtherRun, ...]


class Pair(Value):
    """A task-by-task comparison of two entrants. `ahead` is the winner's id, or None if it is unresolved."""

    a: str
    b: str
    tasks: int
    difference: Interval
    ahead: str | None


class Results(Value):
    """A whole leaderboard: its rows in order, and a comparison of each pair of ranked entrants."""

    # The first public date that is fresh for every ranked entrant. None when the headline is all tasks.
    fresh_since: date | None
    headline_tasks: int
    all_tasks: int
    rows: tuple[Row, ...]
    pairs: tuple[Pair, ...]
    solved_by_all: tuple[str, ...]
    solved_by_none: tuple[str, ...]

    @property
    def ranked(self) -> list[Row]:
        return [row for row in self.rows if row.rank]
