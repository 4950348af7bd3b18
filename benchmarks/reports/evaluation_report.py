"""An evaluation's report, the same in the terminal, on its page and as JSON. The figures are the leaderboard's."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from typing import Any

from benchmarks.evaluations.run_records import RunRecord, SetupRecord
from benchmarks.reports import figures
from benchmarks.reports.figures import HeadToHead
from benchmarks.scoring import leaderboard
from benchmarks.scoring.inputs import ScoredEntrant, ScoredTask
from benchmarks.scoring.intervals import Interval
from benchmarks.scoring.results import Row
from fullbench.util.text import format_count, format_dollars

SELF_REPORTED_NOTICE = "Self-reported: it ran on someone's own machine, and cannot be checked or published."
# With more, only the leader's are shown. JSON has them all.
_MOST_MATCHES = 15


@dataclass(frozen=True)
class Standing:
    row: Row
    setup: SetupRecord

    @property
    def interval(self) -> Interval | None:
        return self.row.all_tasks

    @property
    def cost(self) -> str:
        return "–" if self.setup.is_control else figures.cost_per_solve(self.row)

    @property
    def time(self) -> str:
        return "–" if self.setup.is_control else figures.median_time(self.row)

    @property
    def notes(self) -> list[str]:
        return list(_notes(self.row, self.setup))


class EvaluationReport:
    ticks = figures.Leaderboard.ticks

    def __init__(self, record: RunRecord, is_self_reported: bool = False) -> None:
        self.record, self.is_self_reported = record, is_self_reported
        setups = {f"{at:03}": setup for at, setup in enumerate(record.setups)}
        self.is_finished = all(map(_is_finished, record.setups))
        tasks = [ScoredTask(ref=ref, public_date=date.min) for ref in record.tasks]
        # No model has seen private code, so no task is set aside for its date.
        self.results = leaderboard.score(
            tasks, [_scored(id, setup) for id, setup in setups.items()], lambda *_: (None, {})
        )
        self.standings = [Standing(row, setups[row.id]) for row in self.results.rows]
        self.all_matches = [
            HeadToHead.of(pair, {id: setup.name for id, setup in setups.items()}) for pair in self.results.pairs
        ]
        of_the_leader = [match for match in self.all_matches if match.pair.a == self.results.ranked[0].id]
        self.matches = self.all_matches if len(self.all_matches) <= _MOST_MATCHES else of_the_leader
        self.conclusion = self._conclusion(of_the_leader)

    @property
    def accounts(self) -> str:
        cells, reused = (sum(len(s.attempts) for s in self.record.setups), sum(s.reused for s in self.record.setups))
        spent = format_dollars(self.record.spent_microdollars)
        is_known = all(each.row.cost_unavailable != "price_unknown" for each in self.standings)
        cost = f"Model cost of this run: {spent}." if is_known else "A price is missing, so the model cost is unknown."
        return f"{format_count(cells, 'cell')}, {reused:,} of them reused. {cost}"

    def as_json(self) -> dict[str, Any]:
        record = self.record
        return {
            "benchmark": record.benchmark,
            "evaluation": record.name,
            "run": record.run,
            "complete": all(each.row.counts.valid == each.row.counts.scheduled for each in self.standings),
            "demo": record.demo,
            "self_reported": self.is_self_reported,
            "conclusion": self.conclusion,
            "tasks": list(record.tasks),
            "cells": sum(len(setup.attempts) for setup in record.setups),
            "reused": sum(setup.reused for setup in record.setups),
            "spent_microdollars": record.spent_microdollars,
            "setups": [_fields(each) for each in self.standings],
            "pairs": [
                {
                    "a": m.a,
                    "b": m.b,
                    "tasks": m.pair.tasks,
                    "difference": m.pair.difference.as_json(),
                    "ahead": m.ahead or None,
                    "verdict": "ahead" if m.ahead else "unresolved",
                }
                for m in self.all_matches
            ],
        }

    def _conclusion(self, matches: list[HeadToHead]) -> str:
        """By the paired differences, which see more than separate intervals do."""
        if all(setup.is_control for setup in self.record.setups):
            return "It has only controls, so there is nothing to compare."
        if not (ranked := self.results.ranked):
            return (
                "No setup can be compared yet."
                if not self.is_finished
                else "No setup has enough graded attempts to be compared."
            )
        leader = ranked[0]
        assert leader.headline
        tasks = format_count(len(self.record.tasks), "task")
        score = f"{figures.percent(leader.headline.score)} on {tasks} (95% interval {figures.bounds(leader.headline)})"
        among = (
            " of those that can be compared"
            if any(row.unranked not in (None, "control") for row in self.results.rows)
            else ""
        )
        if len(ranked) == 1:
            return f"{leader.name}{', the only setup that can be compared,' if among else ''} scores {score}."
        close = [row for row in ranked[1:] if any(match.pair.b == row.id and not match.ahead for match in matches)]
        if not close:
            return f"{leader.name} works best{among}: it scores {score}, and task by task it is ahead of all the rest."
        others = " and ".join(row.name for row in close) if len(close) < 3 else f"{len(close)} others"
        is_shared = any(row.headline and row.headline.score == leader.headline.score for row in close)
        highest = f"{leader.name} {'shares' if is_shared else 'has'} the highest score{among}, {score}"
        return f"{highest}, but against {others} the comparison is unresolved{_cheapest([leader, *close])}."


def _is_finished(setup: SetupRecord) -> bool:
    return all(each.outcome not in ("pending", "cancelled") for each in setup.attempts)


def _scored(id: str, setup: SetupRecord) -> ScoredEntrant:
    facts = {"is_control": setup.is_control, "limit_microdollars": setup.limit_microdollars, "attempts": setup.attempts}
    return ScoredEntrant.model_validate(
        {"id": id, "name": setup.name, "setup": id, "run": 1, "run_finished": _is_finished(setup), **facts}
    )


def _cheapest(rows: list[Row]) -> str:
    costs = sorted((row.microdollars_per_solve, row.name) for row in rows if row.microdollars_per_solve is not None)
    is_known = len(costs) > 1 and all(row.cost_unavailable != "price_unknown" for row in rows)
    return (
        f"; of these, {costs[0][1]} cost least for each solve" if is_known and costs[0][0] * 1.1 < costs[1][0] else ""
    )


def _fields(standing: Standing) -> dict[str, Any]:
    row, setup = standing.row.as_json(), standing.setup
    shown = ("name", "rank", "unranked", "microdollars_per_solve", "cost_unavailable", "median_milliseconds")
    own: dict[str, Any] = {"about": list(setup.about), "reused": setup.reused, "observed": setup.observed.as_json()}
    own |= {"cut_short": setup.cut_short, "errors": list(setup.errors)}
    return {name: row[name] for name in shown} | {"interval": row["all_tasks"], **row["counts"], **own}


def _notes(row: Row, setup: SetupRecord) -> Iterator[str]:
    counts, observed = row.counts, setup.observed
    if row.unranked in figures.UNRANKED_REASONS:
        yield figures.UNRANKED_REASONS[row.unranked]
    yield from figures.losses(counts)
    yield from (error[:400].rstrip(".") for error in setup.errors)
    if setup.cut_short:
        yield f"{setup.cut_short:,} ended before the last step, and were graded as they stood"
    if counts.stopped_at_limit:
        yield f"{counts.stopped_at_limit} stopped at a limit"
    if observed.refused:
        yield f"{observed.refused:,} of {format_count(observed.requests, 'request')} went unanswered"
    for limit in observed.limits:
        reset = f" It was to reset at {limit.resets_at}" if limit.resets_at else ""
        what = limit.condition.replace("_", " ").capitalize()
        yield f"{what}, {format_count(limit.times, 'time')}. {limit.said}{reset}".strip(". ")
    if other := [model for model in observed.models if not any(model in line for line in setup.about)]:
        yield f"Answered as {', '.join(other)}"
    if observed.server_tools:
        yield f"The provider used {', '.join(observed.server_tools)}"
