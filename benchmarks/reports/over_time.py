"""Each ranked entrant's pass rate by the date of the tasks, and before and after its model's training cutoff."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from fractions import Fraction
from statistics import mean
from string import ascii_uppercase
from typing import NamedTuple

from benchmarks.reports import figures
from benchmarks.reports.leaderboards import Leaderboard, LeaderboardLine
from benchmarks.scoring import intervals, leaderboard
from benchmarks.scoring.inputs import ScoredTask, cutoff_date
from benchmarks.scoring.tallies import Tally

_MAX_PERIODS = 8
_MAX_PLOTTED = 6
_MONTHS_IN_A_PERIOD = (1, 3, 6, 12, 60)

_Rates = Mapping[str, Fraction]


class Period(NamedTuple):
    """A span of the tasks' public dates. `x` is its place across the plot, in percent."""

    label: str
    tasks: int
    x: int


class Point(NamedTuple):
    """A pass rate in the plot, with its position in percent from the top left."""

    x: int
    y: int
    description: str


class Series(NamedTuple):
    line: LeaderboardLine
    letter: str
    points: list[Point]

    @property
    def segments(self) -> list[tuple[Point, Point]]:
        return list(zip(self.points, self.points[1:], strict=False))


class Side(NamedTuple):
    """An entrant's results on the tasks from one side of its cutoff, beside those of the other ranked entrants."""

    tasks: int
    own: str
    others: str
    # Its lead over their mean on the same tasks, with the 95% interval.
    lead: str


class CutoffRow(NamedTuple):
    line: LeaderboardLine
    before: Side
    after: Side


@dataclass(frozen=True)
class OverTime:
    periods: list[Period]
    series: list[Series]
    cutoffs: list[CutoffRow]


def over_time(board: Leaderboard, tasks: Sequence[ScoredTask]) -> OverTime | None:
    """Returns the plot and the table, or None if the tasks' dates allow neither."""
    lines = [line for line in board.lines if line.row.rank]
    rates = [Tally(line.entrant.attempts).rates for line in lines]
    refs_by_period = _group_by_period(tasks)
    periods = [
        Period(label, len(refs), round(100 * index / max(1, len(refs_by_period) - 1)))
        for index, (label, refs) in enumerate(refs_by_period.items())
    ]
    series = [
        Series(line, letter, [_point(period, _mean(own, refs_by_period[period.label])) for period in periods])
        for line, own, letter in zip(lines[:_MAX_PLOTTED], rates, ascii_uppercase, strict=False)
    ]
    totals = {task.ref: sum((each[task.ref] for each in rates), Fraction(0)) for task in tasks}
    cutoffs = [
        row
        for line, own in zip(lines, rates, strict=True)
        if (row := _cutoff_row(line, own, totals, len(lines), tasks))
    ]
    series = series if len(periods) > 1 else []
    return OverTime(periods, series, cutoffs) if series or cutoffs else None


def _group_by_period(tasks: Sequence[ScoredTask]) -> dict[str, list[str]]:
    """Returns the tasks' refs by the first month of their period, oldest first, in the shortest periods that fit."""
    for months in _MONTHS_IN_A_PERIOD:
        groups = defaultdict(list)
        for task in sorted(tasks, key=lambda task: task.public_date):
            start = (task.public_date.year * 12 + task.public_date.month - 1) // months * months
            groups[f"{date(start // 12, start % 12 + 1, 1):%Y-%m}"].append(task.ref)
        if len(groups) <= _MAX_PERIODS:
            break
    return groups


def _point(period: Period, rate: Fraction) -> Point:
    return Point(period.x, round(100 * (1 - rate)), f"{_percent(rate)} of {period.tasks} from {period.label}")


def _cutoff_row(
    line: LeaderboardLine, own: _Rates, totals: _Rates, entrants: int, tasks: Sequence[ScoredTask]
) -> CutoffRow | None:
    if not line.entrant.cutoff or entrants < 2:
        return None
    cutoff = cutoff_date(line.entrant.cutoff)
    before = [task.ref for task in tasks if task.public_date <= cutoff]
    after = [task.ref for task in tasks if task.public_date >= cutoff + leaderboard.FRESH_AFTER]
    if not (before and after):
        return None
    others = {ref: (totals[ref] - own[ref]) / (entrants - 1) for ref in (*before, *after)}

    def side(refs: list[str]) -> Side:
        lead = intervals.paired_difference([own[ref] - others[ref] for ref in refs])
        assert lead
        described = f"{lead.score / 1e4:+.1f} ({figures.bounds(lead)})"
        return Side(len(refs), _percent(_mean(own, refs)), _percent(_mean(others, refs)), described)

    return CutoffRow(line, side(before), side(after))


def _mean(rates: _Rates, refs: Sequence[str]) -> Fraction:
    return mean(rates[ref] for ref in refs)


def _percent(rate: Fraction) -> str:
    return figures.percent(intervals.round_half_up(rate * intervals.MILLION))
