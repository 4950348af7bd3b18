"""An evaluation's report, the same in the terminal, on its page and as JSON. It is scored as a leaderboard is."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from benchmarks.evaluations.run_records import Observed, RunRecord, SetupRecord
from benchmarks.reports import evaluation_conduct, evaluation_scores, figures, plots
from benchmarks.reports.evaluation_answers import Answer
from benchmarks.reports.leaderboards import HeadToHead
from benchmarks.scoring import stopping
from benchmarks.scoring.intervals import Interval
from benchmarks.scoring.results import Row
from fullbench.util.text import format_count, format_dollars

SELF_REPORTED_NOTICE = "Self-reported: it ran on someone's own machine, and cannot be checked or published."
# With more pairs than this, only the leader's are shown. The JSON has them all.
_MAX_PAIRS_SHOWN = 15


@dataclass(frozen=True)
class ReportLine:
    """One setup's row of an evaluation's report, ready to show."""

    row: Row
    setup: SetupRecord
    was_dropped_early: bool = False

    @property
    def label(self) -> str:
        return self.row.name

    @property
    def short_rank(self) -> str:
        return figures.short_rank(self.row)

    @property
    def score(self) -> int | None:
        """The score in parts per million, or None if no attempt was graded."""
        return self.row.all_tasks.score if self.row.all_tasks else None

    @property
    def interval(self) -> Interval | None:
        """The score's 95% interval. A control has none, since its score is fixed and estimates nothing."""
        return None if self.setup.is_control else self.row.all_tasks

    @property
    def cost(self) -> str:
        return figures.NO_VALUE if self.setup.is_control else figures.cost_per_solve(self.row)

    @property
    def time(self) -> str:
        return figures.NO_VALUE if self.setup.is_control else figures.median_time(self.row)

    @property
    def remarks(self) -> list[str]:
        """Notes on anything that a reader should know about the result, such as lost attempts and rate limits."""
        dropped = [f"Dropped after {format_count(self.row.counts.valid, 'attempt')}, being clearly behind"]
        remarks = [*_attempt_remarks(self.row, self.setup), *_traffic_remarks(self.setup.observed, self.setup.about)]
        return [*dropped, *remarks] if self.was_dropped_early else remarks

    @property
    def conduct(self) -> list[str]:
        return list(evaluation_conduct.describe_conduct(self.setup.conduct))

    def as_json(self) -> dict[str, Any]:
        row = self.row.as_json()
        copied = ("name", "rank", "unranked", "microdollars_per_solve", "cost_unavailable", "median_milliseconds")
        return {
            **{field: row[field] for field in copied},
            "interval": row["all_tasks"],
            **row["counts"],
            "about": list(self.setup.about),
            "reused": self.setup.reused,
            "observed": self.setup.observed.as_json(),
            "cut_short": self.setup.cut_short,
            "errors": list(self.setup.errors),
            "dropped_early": self.was_dropped_early,
            "conduct": self.setup.conduct.as_json(),
        }


class EvaluationReport:
    """A run's setups scored and compared, from its record. The record may be one that another machine sent."""

    ticks = figures.AXIS_TICKS

    def __init__(self, record: RunRecord, is_self_reported: bool = False) -> None:
        self.record = record
        self.is_self_reported = is_self_reported
        self.scores = evaluation_scores.score_record(record)
        self.answer = Answer(self.scores, record.rule.margin)
        self.results = self.scores.results
        setups = self.scores.setups
        self.lines = [ReportLine(row, setups[row.id], row.id in self.scores.dropped_early) for row in self.results.rows]
        labels = {setup_id: setup.name for setup_id, setup in setups.items()}
        self.all_matches = [HeadToHead.from_pair(pair, labels) for pair in self.results.pairs]

    @property
    def matches(self) -> list[HeadToHead]:
        """The head-to-head comparisons to show: all of them, or only the top setup's if there are more than 15."""
        if len(self.all_matches) <= _MAX_PAIRS_SHOWN:
            return self.all_matches
        return [match for match in self.all_matches if match.pair.a == self.results.ranked[0].id]

    @property
    def conclusion(self) -> str:
        return self.answer.conclusion

    @cached_property
    def plot(self) -> plots.Plot | None:
        """The plot of cost against score, or None if fewer than two setups have both."""
        plot = plots.cost_against_score(self.lines)
        return plot if plot and len(plot.dots) > 1 else None

    @property
    def has_conduct(self) -> bool:
        return any(line.setup.conduct.attempts for line in self.lines)

    @property
    def cell_count(self) -> int:
        return sum(len(setup.attempts) for setup in self.record.setups)

    @property
    def reused_count(self) -> int:
        return sum(setup.reused for setup in self.record.setups)

    @property
    def cost_summary(self) -> str:
        """What the run cost, after a sentence that says how many cells were reused if any was."""
        if any(line.row.cost_unavailable == "price_unknown" for line in self.lines):
            cost = "A price is missing, so the model cost is unknown."
        else:
            cost = f"Model cost of this run: {format_dollars(self.record.spent_microdollars)}."
        if 0 < self.cell_count < self.record.all_cells:
            cost = f"The answer took {self.cell_count:,} of the {self.record.all_cells:,} cells. {cost}"
        if not self.reused_count:
            return cost
        return f"{format_count(self.cell_count, 'cell')}, {self.reused_count:,} of them reused. {cost}"

    def as_json(self) -> dict[str, Any]:
        record = self.record
        return {
            "benchmark": record.benchmark,
            "evaluation": record.name,
            "run": record.run,
            "complete": all(line.row.counts.valid == line.row.counts.scheduled for line in self.lines),
            "demo": record.demo,
            "self_reported": self.is_self_reported,
            "conclusion": self.conclusion,
            "verdict": self.answer.verdict.value,
            "best": [row.name for row in self.scores.standing],
            "trade_off": self.answer.trade_off,
            "next_step": self.answer.next_step,
            "stopped_early": self.cell_count < record.all_cells,
            "frontier": [dot.line.label for dot in self.plot.dots if dot.is_efficient] if self.plot else [],
            "tasks": list(record.tasks),
            "cells": self.cell_count,
            "reused": self.reused_count,
            "spent_microdollars": record.spent_microdollars,
            "setups": [line.as_json() for line in self.lines],
            "pairs": [_pair_as_json(match, self.answer) for match in self.all_matches],
        }


def _pair_as_json(match: HeadToHead, answer: Answer) -> dict[str, Any]:
    cost, time = (answer.change(match.pair.a, match.pair.b, measure) for measure in ("microdollars", "milliseconds"))
    return {
        "cost_change": cost.as_json() if cost else None,
        "time_change": time.as_json() if time else None,
        "within_margin": stopping.is_within(match.pair.difference, answer.margin),
        "a": match.a,
        "b": match.b,
        "tasks": match.pair.tasks,
        "difference": match.pair.difference.as_json(),
        "ahead": match.ahead or None,
        "verdict": "ahead" if match.ahead else "unresolved",
    }


def _attempt_remarks(row: Row, setup: SetupRecord) -> Iterator[str]:
    if row.unranked in figures.UNRANKED_REASONS:
        yield figures.UNRANKED_REASONS[row.unranked]
    yield from figures.describe_ungraded(row.counts)
    for error in setup.errors:
        yield error[:400].rstrip(".")
    if setup.cut_short:
        yield f"{setup.cut_short:,} ended before the last step, and were graded as they stood"
    if row.counts.stopped_at_limit:
        yield f"{row.counts.stopped_at_limit} stopped at a limit"


def _traffic_remarks(observed: Observed, description: tuple[str, ...]) -> Iterator[str]:
    if observed.refused:
        yield f"{observed.refused:,} of {format_count(observed.requests, 'request')} went unanswered"
    for limit in observed.limits:
        condition = limit.condition.replace("_", " ").capitalize()
        reset = f" It was to reset at {limit.resets_at}" if limit.resets_at else ""
        yield f"{condition}, {format_count(limit.times, 'time')}. {limit.said}{reset}".strip(". ")
    other_models = [model for model in observed.models if not any(model in line for line in description)]
    if other_models:
        yield f"Answered as {', '.join(other_models)}"
    if observed.server_tools:
        yield f"The provider used {', '.join(observed.server_tools)}"
