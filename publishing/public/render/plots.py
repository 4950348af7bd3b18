"""The plot of cost against score. Places are percentages, so that it fills any width with text of one size."""

import math
from dataclasses import dataclass
from itertools import product
from string import ascii_uppercase

from benchmarks.reports.figures import Leaderboard, LeaderboardLine
from benchmarks.scoring.intervals import MILLION

_LETTERS = [*ascii_uppercase, *map("".join, product(ascii_uppercase, repeat=2))]


@dataclass(frozen=True)
class Dot:
    letter: str
    line: LeaderboardLine
    x: str
    y: str
    top: str
    bottom: str
    # No other entrant is at least as good in both ways and better in one.
    is_efficient: bool


@dataclass(frozen=True)
class Plot:
    dots: list[Dot]
    ticks: list[tuple[str, str]]
    levels: list[tuple[str, int]]
    unplotted: int


def cost_against_score(board: Leaderboard) -> Plot | None:
    """Of the ranked entrants that have a cost, on a logarithmic scale of it."""
    ranked = [line for line in board.lines if line.row.rank]
    points = [(line, line.row.microdollars_per_solve or 0, line.interval) for line in ranked]
    if not (priced := [(line, cost, interval) for line, cost, interval in points if cost and interval]):
        return None
    ticks = _ticks(min(cost for _, cost, _ in priced) / 1.1, max(cost for _, cost, _ in priced) * 1.1)
    levels = _levels(min(each.lower for *_, each in priced), max(each.upper for *_, each in priced))

    def along(cost: float) -> str:
        return f"{100 * math.log(cost / ticks[0]) / math.log(ticks[-1] / ticks[0]):.1f}%"

    def down(ppm: int) -> str:
        return f"{100 * (levels[-1] - ppm) / (levels[-1] - levels[0]):.1f}%"

    values, dots = {(-cost, interval.score) for _, cost, interval in priced}, []
    for letter, (line, cost, interval) in zip(_LETTERS, priced, strict=False):
        own = (-cost, interval.score)
        is_beaten = any(other != own and other[0] >= own[0] and other[1] >= own[1] for other in values)
        y, top, bottom = map(down, (interval.score, interval.upper, interval.lower))
        dots.append(Dot(letter, line, along(cost), y, top, bottom, not is_beaten))
    labels = [f"${tick / 1e6:,.7f}".rstrip("0").rstrip(".") for tick in ticks]
    labels = [f"{label}0" if label[-2] == "." else label for label in labels]
    scores = [(down(level), level * 100 // MILLION) for level in levels]
    return Plot(dots, list(zip(map(along, ticks), labels, strict=True)), scores, len(ranked) - len(priced))


def _levels(lowest: int, highest: int) -> range:
    """Round scores that take in every interval."""
    step = next(step for step in (50_000, 100_000, 250_000) if highest - lowest <= 5 * step)
    return range(lowest // step * step, highest + step, step)


def _ticks(least: float, most: float) -> list[float]:
    """Round amounts from below the least to above the most, few enough for a phone."""
    powers = range(math.floor(math.log10(least)) - 2, math.ceil(math.log10(most)) + 3)
    for steps, stride in (((1, 2, 5), 1), ((1, 3), 1), ((1,), 1), ((1,), 2)):
        marks = [step * 10.0**power for power in powers[::stride] for step in steps]
        first, last = max(mark for mark in marks if mark <= least), min(mark for mark in marks if mark >= most)
        if len(ticks := [mark for mark in marks if first <= mark <= last]) <= 5:
            break
    return ticks
