"""Formats the figures and short notes that every report shows. Rates are in parts per million."""

import math
from typing import Protocol

from benchmarks.scoring.intervals import Interval
from benchmarks.scoring.results import Counts, Row
from fullbench.util.text import format_count, format_dollars

DEMO_NOTICE = "This is a demonstration: the models follow a script, their costs are made up, and no model was measured."
NO_VALUE = "–"
# The percentages that are marked on the axis of an interval plot.
AXIS_TICKS: tuple[int, ...] = (0, 25, 50, 75, 100)

UNRANKED_REASONS = {
    "unmeasured": "Unmeasured: no valid attempt",
    "unfinished": "Run unfinished",
    "by_owner": "Unranked by the creator",
    "own_agent": "The creator's own agent, which nobody else vouches for",
    "irregular": "Irregular replies from the provider",
    "attempts_lost": "Too many attempts lost",
    "spending_limit": "Often stopped by a lower spending limit than a rival's",
    "cutoff_too_recent": "Cutoff too recent to compare",
    "no_cutoff": "No documented cutoff",
}
_NO_COST_REASONS = {"none_passed": "none solved", "price_unknown": "price unknown"}


def percent(ppm: int) -> str:
    """Formats a rate in parts per million as a percentage with one decimal, such as "63.0%"."""
    return f"{(ppm + 500) // 1000 / 10:.1f}%"


def bounds(interval: Interval) -> str:
    """Formats an interval's bounds as percentages, such as "63.0 to 77.2".

    They are rounded outwards, so that the interval never looks narrower than it is.
    """
    return f"{interval.lower // 1000 / 10:.1f} to {math.ceil(interval.upper / 1000) / 10:.1f}"


def duration(seconds: float) -> str:
    """Formats a duration as "4.2 s" or "3 min 05 s"."""
    minutes, remainder = divmod(round(seconds), 60)
    return f"{minutes} min {remainder:02} s" if minutes else f"{seconds:.1f} s"


def score_with_interval(interval: Interval, tasks: str) -> str:
    """Formats a score for a sentence, as "70.1% on 50 tasks (95% interval 63.0 to 77.2)"."""
    return f"{percent(interval.score)} on {tasks} (95% interval {bounds(interval)})"


def short_rank(row: Row) -> str:
    """Formats a row's rank for a table, with an equals sign if the row is tied with another."""
    if not row.rank:
        return NO_VALUE
    return f"{row.rank}=" if row.tied_with else str(row.rank)


def cost_per_solve(row: Row) -> str:
    """Formats a leaderboard row's model cost divided by its passed attempts, or says why there is no such figure."""
    if not row.counts.valid:
        return NO_VALUE
    if row.cost_unavailable in _NO_COST_REASONS:
        return _NO_COST_REASONS[row.cost_unavailable]
    return format_dollars(row.microdollars_per_solve or 0)


def median_time(row: Row) -> str:
    return NO_VALUE if row.median_milliseconds is None else duration(row.median_milliseconds / 1000)


def describe_ungraded(counts: Counts) -> list[str]:
    """Returns notes that count an entrant's ungraded attempts, such as "8 of 10 attempted" or "1 provider error"."""
    notes = []
    if counts.attempted < counts.scheduled:
        notes.append(f"{counts.attempted} of {counts.scheduled} attempted")
    if counts.provider_errors:
        notes.append(format_count(counts.provider_errors, "provider error"))
    if counts.infra_errors:
        notes.append(format_count(counts.infra_errors, "infrastructure error"))
    return notes


class ScoredLine(Protocol):
    """A row of a leaderboard or of an evaluation's report."""

    @property
    def row(self) -> Row: ...

    @property
    def score(self) -> int | None: ...

    @property
    def interval(self) -> Interval | None: ...

    @property
    def cost(self) -> str: ...

    @property
    def time(self) -> str: ...


def result_cells(line: ScoredLine) -> list[str]:
    """Returns a row's score, interval, passes, cost for each solve and time, for a table."""
    score = NO_VALUE if line.score is None else percent(line.score)
    interval = bounds(line.interval) if line.interval else NO_VALUE
    return [score, interval, f"{line.row.counts.passed}/{line.row.counts.valid}", line.cost, line.time]
