"""Compares any two entrants of a page task by task, and renders that comparison's page."""

from dataclasses import dataclass, replace
from fractions import Fraction

from django.http import Http404

from benchmarks.reports.leaderboards import HeadToHead, LeaderboardLine
from benchmarks.scoring import ranking
from benchmarks.scoring.tallies import Tally
from publishing.public.editions import Edition
from publishing.public.links import Links
from publishing.public.render.layout import render_html
from publishing.snapshot.suite_formats import PageTask


@dataclass(frozen=True)
class TaskComparison:
    """Two entrants' results on one task, each in the form "5 of 6"."""

    task: PageTask
    a: str
    b: str
    # The first entrant's pass rate minus the second's. None if either was not measured.
    gap: Fraction | None


@dataclass(frozen=True)
class Comparison:
    """Two entrants compared on a page's headline tasks."""

    a: LeaderboardLine
    b: LeaderboardLine
    # None if they have no measured task in common.
    match: HeadToHead | None
    # The tasks on which they differ come first.
    tasks: list[TaskComparison]

    @property
    def a_wins(self) -> int:
        return sum(gap > 0 for gap in self._gaps)

    @property
    def b_wins(self) -> int:
        return sum(gap < 0 for gap in self._gaps)

    @property
    def draws(self) -> int:
        return sum(gap == 0 for gap in self._gaps)

    @property
    def unranked(self) -> list[LeaderboardLine]:
        return [line for line in (self.a, self.b) if not line.row.rank]

    @property
    def _gaps(self) -> list[Fraction]:
        return [task.gap for task in self.tasks if task.gap is not None]


def render_pair(edition: Edition, links: Links, a: str, b: str) -> str:
    comparison = compare(edition, a, b)
    return render_html(
        "pair.html",
        edition,
        links,
        canonical=links.absolute(links.number, "page-pair", a, b),
        card=links.absolute(links.number, "pair-card", a, b),
        summary=edition.with_caveat(str(comparison.match or "They have no measured task in common.")),
        comparison=comparison,
    )


def compare(edition: Edition, a: str, b: str) -> Comparison:
    """Compares two entrants on a page's leaderboard task by task, on the headline tasks, even if they are not ranked.

    `a` and `b` are the entrants' ids. Raises Http404 if either id is unknown, or if they are the same.
    """
    board = edition.board
    lines = {line.row.id: line for line in board.lines}
    if a == b or a not in lines or b not in lines:
        raise Http404
    tallies = {a: Tally(lines[a].entrant.attempts), b: Tally(lines[b].entrant.attempts)}
    tasks = edition.headline_tasks
    refs = [task.ref for task in tasks]
    comparisons = ranking.comparisons_among(len(board.results.ranked), edition.snapshot.scoring_rules)
    pair = ranking.head_to_head(a, b, tallies, refs, comparisons)
    rows = [_compare_task(task, tallies[a], tallies[b]) for task in tasks]
    rows.sort(key=lambda row: (not row.gap, -(row.gap or 0)))
    return Comparison(
        a=_scored_on(refs, lines[a], tallies[a]),
        b=_scored_on(refs, lines[b], tallies[b]),
        match=HeadToHead.from_pair(pair, board.labels) if pair else None,
        tasks=rows,
    )


def _scored_on(refs: list[str], line: LeaderboardLine, tally: Tally) -> LeaderboardLine:
    """Returns a copy of an entrant's leaderboard line whose score covers only the tasks in `refs`.

    Without this, an unranked entrant's line would show its score on all tasks.
    """
    return replace(line, row=line.row.model_copy(update={"headline": tally.interval(refs), "all_tasks": None}))


def _compare_task(task: PageTask, a: Tally, b: Tally) -> TaskComparison:
    gaps = a.differences(b, [task.ref])
    return TaskComparison(task, _format_passes(a, task), _format_passes(b, task), gaps[0] if gaps else None)


def _format_passes(tally: Tally, task: PageTask) -> str:
    valid = tally.valid_by_task[task.ref]
    return f"{tally.passes_by_task[task.ref]} of {valid}" if valid else "unmeasured"
