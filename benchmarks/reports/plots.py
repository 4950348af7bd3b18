"""Lays out the plot of each entrant's cost against its score.

Positions are percentages, so that the plot can stretch to any width while its text stays the same size.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from string import ascii_uppercase
from typing import NamedTuple, Protocol

from benchmarks.scoring.intervals import MILLION, Interval
from benchmarks.scoring.results import Row

# A to Z, and then AA to ZZ.
_LETTERS = [*ascii_uppercase, *map("".join, product(ascii_uppercase, repeat=2))]
# A phone has room for no more labels on the cost axis.
_MAX_COST_TICKS = 5
_TEXT_WIDTH = 56
_TEXT_HEIGHT = 8


class Line(Protocol):
    """A row of a leaderboard, or of an evaluation's report."""

    @property
    def row(self) -> Row: ...

    @property
    def label(self) -> str: ...

    @property
    def interval(self) -> Interval | None: ...


@dataclass(frozen=True)
class Dot:
    """An entrant's point on the plot of cost against score. Its positions are percentages of the plot's size.

    `top` and `bottom` are the positions of the ends of the score's interval.
    """

    letter: str
    line: Line
    x: str
    y: str
    top: str
    bottom: str
    # True if no other entrant is at least as good on both axes and better on one.
    is_efficient: bool


@dataclass(frozen=True)
class Plot:
    """The layout of a page's plot of cost against score: a dot for each entrant, and each tick's position and label."""

    dots: list[Dot]
    cost_ticks: list[tuple[str, str]]
    score_ticks: list[tuple[str, str]]
    # The number of ranked entrants that have no cost.
    unplotted: int


class _Point(NamedTuple):
    line: Line
    cost: int
    interval: Interval

    def dominates(self, other: "_Point") -> bool:
        is_no_worse = self.cost <= other.cost and self.interval.score >= other.interval.score
        return is_no_worse and (self.cost < other.cost or self.interval.score > other.interval.score)


def cost_against_score(lines: Sequence[Line]) -> Plot | None:
    """Returns the layout of a plot of each ranked entrant's score against its cost per solve, on a logarithmic axis.

    Entrants with no cost per solve are left out. Returns None if that leaves no entrant.
    """
    ranked = [line for line in lines if line.row.rank]
    points = [
        _Point(line, line.row.microdollars_per_solve, line.interval)
        for line in ranked
        if line.row.microdollars_per_solve and line.interval
    ]
    if not points:
        return None
    costs = _round_costs(min(point.cost for point in points) / 1.1, max(point.cost for point in points) * 1.1)
    scores = _round_scores(min(point.interval.lower for point in points), max(point.interval.upper for point in points))

    def x_of(cost: float) -> str:
        return f"{100 * math.log(cost / costs[0]) / math.log(costs[-1] / costs[0]):.1f}%"

    def y_of(score: int) -> str:
        return f"{100 * (scores[-1] - score) / (scores[-1] - scores[0]):.1f}%"

    dots = [
        Dot(
            letter,
            point.line,
            x=x_of(point.cost),
            y=y_of(point.interval.score),
            top=y_of(point.interval.upper),
            bottom=y_of(point.interval.lower),
            is_efficient=not any(other.dominates(point) for other in points),
        )
        for letter, point in zip(_LETTERS, points, strict=False)
    ]
    return Plot(
        dots,
        cost_ticks=[(x_of(cost), _format_cost_tick(cost)) for cost in costs],
        score_ticks=[(y_of(score), f"{score * 100 // MILLION}%") for score in scores],
        unplotted=len(ranked) - len(points),
    )


def draw_as_text(plot: Plot) -> list[str]:
    """Returns the lines of a plot for a terminal, in which a star marks each dot on the frontier. It has no key."""

    def cell(position: str, size: int) -> int:
        return round(float(position.removesuffix("%")) * size / 100)

    rows = [[" "] * (_TEXT_WIDTH + 1) for _ in range(_TEXT_HEIGHT + 1)]
    for dot in plot.dots:
        row = rows[cell(dot.y, _TEXT_HEIGHT)]
        column = cell(dot.x, _TEXT_WIDTH)
        # A space on each side shows which letter a star belongs to.
        while "".join(row[max(0, column - 1) : column + 3]).strip():
            column += 1
        mark = dot.letter + "*" * dot.is_efficient
        row += " " * (column - len(row))
        row[column : column + len(mark)] = mark
    levels = {cell(y, _TEXT_HEIGHT): label for y, label in (plot.score_ticks[0], plot.score_ticks[-1])}
    axis = ""
    for x, label in plot.cost_ticks:
        axis = f"{axis.ljust(cell(x, _TEXT_WIDTH) - len(label) // 2 + 5)} {label}"
    drawn = [f"{levels.get(number, ''):>4} │{''.join(row)}".rstrip() for number, row in enumerate(rows)]
    return [*drawn, f"     └{'─' * (_TEXT_WIDTH + 1)}", axis]


def _round_scores(lowest: int, highest: int) -> range:
    """Returns the ticks of a plot's score axis, at steps of 5%, 10% or 25%, covering `lowest` to `highest`.

    The arguments and the ticks are in parts per million.
    """
    step = next(step for step in (50_000, 100_000, 250_000) if highest - lowest <= 5 * step)
    return range(lowest // step * step, highest + step, step)


def _round_costs(lowest: float, highest: float) -> list[float]:
    """Returns round values for the ticks of a plot's cost axis, covering `lowest` to `highest`, all in microdollars.

    It uses the most closely spaced series, such as 1, 2, 5, 10, that needs no more than _MAX_COST_TICKS ticks.
    """
    powers = range(math.floor(math.log10(lowest)) - 2, math.ceil(math.log10(highest)) + 3)
    for multiples, stride in (((1, 2, 5), 1), ((1, 3), 1), ((1,), 1), ((1,), 2)):
        series = [multiple * 10.0**power for power in powers[::stride] for multiple in multiples]
        first = max(cost for cost in series if cost <= lowest)
        last = min(cost for cost in series if cost >= highest)
        ticks = [cost for cost in series if first <= cost <= last]
        if len(ticks) <= _MAX_COST_TICKS:
            break
    return ticks


def _format_cost_tick(microdollars: float) -> str:
    """Formats a round number of microdollars as dollars with no needless zeros: "$2", "$0.50" or "$0.005"."""
    label = f"${microdollars / 1e6:,.7f}".rstrip("0").rstrip(".")
    return f"{label}0" if label[-2] == "." else label
