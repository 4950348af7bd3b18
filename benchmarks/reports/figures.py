"""Figures in words, the same in the terminal and on pages."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from benchmarks.runs.results.version_scores import RecordedEntrant
from benchmarks.scoring.intervals import Interval
from benchmarks.scoring.results import Counts, OtherRun, Pair, Results, Row
from fullbench.util.text import format_count, format_dollars
from sandboxes.clients import CLIENTS

DEMO_NOTICE = "This is a demonstration: the models are made up and follow a script, so no model was measured."

UNRANKED_REASONS = {
    "unmeasured": "Unmeasured: no valid attempt",
    "unfinished": "Run unfinished",
    "by_owner": "Unranked by the creator",
    "irregular": "Irregular replies from the provider",
    "attempts_lost": "Too many attempts lost",
    "spending_limit": "Often stopped by a lower spending limit than a rival's",
    "cutoff_too_recent": "Cutoff too recent to compare",
    "no_cutoff": "No documented cutoff",
}
_CONTROLS = {"reference": "Control: the upstream fix", "nothing": "Control: no change"}
_NO_COST = {"none_passed": "none solved", "price_unknown": "price unknown"}


def percent(ppm: int) -> str:
    return f"{(ppm + 500) // 1000 / 10:.1f}%"


def bounds(interval: Interval) -> str:
    """Rounded outwards, like the figures that they come from."""
    return f"{interval.lower // 1000 / 10:.1f} to {math.ceil(interval.upper / 1000) / 10:.1f}"


def duration(seconds: float) -> str:
    whole = round(seconds)
    return f"{seconds:.1f} s" if whole < 60 else f"{whole // 60} min {whole % 60:02} s"


def cost_per_solve(row: Row) -> str:
    return (
        _NO_COST.get(row.cost_unavailable or "") or format_dollars(row.microdollars_per_solve or 0)
        if row.counts.valid
        else "–"
    )


def median_time(row: Row) -> str:
    return "–" if row.median_milliseconds is None else duration(row.median_milliseconds / 1000)


def losses(counts: Counts) -> list[str]:
    notes = [
        counts.attempted < counts.scheduled and f"{counts.attempted} of {counts.scheduled} attempted",
        counts.provider_errors and format_count(counts.provider_errors, "provider error"),
        counts.infra_errors and format_count(counts.infra_errors, "infrastructure error"),
    ]
    return [note for note in notes if isinstance(note, str)]


@dataclass(frozen=True)
class LeaderboardLine:
    """One row of a leaderboard, ready to show."""

    row: Row
    entrant: RecordedEntrant
    # Its name, with its run where another line has the same.
    label: str
    # The labels of those that it is tied with, and all else that a reader should know of it.
    ties: list[str]
    remarks: list[str]
    # The handle of whoever contributed it.
    by: str = ""

    @property
    def notes(self) -> list[str]:
        return [f"Tied with {', '.join(self.ties)}", *self.remarks] if self.ties else self.remarks

    @property
    def model(self) -> str:
        """Empty for a control, and for a made-up model."""
        facts = self.entrant.facts
        return facts.agent.model if facts.agent and not facts.is_scripted else ""

    @property
    def interval(self) -> Interval | None:
        return self.row.headline or self.row.all_tasks

    @property
    def rank(self) -> str:
        return f"{self.row.rank}{' (tied)' if self.row.tied_with else ''}" if self.row.rank else "–"

    @property
    def title(self) -> str:
        return self.entrant.facts.agent.model if self.entrant.facts.agent else self.row.name

    @property
    def subtitle(self) -> str:
        if not (agent := self.entrant.facts.agent):
            return _CONTROLS.get(self.row.name, "")
        client = CLIENTS[agent.client].title if agent.client in CLIENTS else agent.client
        setup = f"{client} {agent.client_version}" + (f", {agent.effort} effort" if agent.effort else "")
        return f"By @{self.by} · {setup}" if self.by else setup

    @property
    def cost(self) -> str:
        return "–" if self.entrant.is_control else cost_per_solve(self.row)

    @property
    def time(self) -> str:
        return "–" if self.entrant.is_control else median_time(self.row)


@dataclass(frozen=True)
class HeadToHead:
    """Two entrants head to head, by their labels."""

    a: str
    b: str
    pair: Pair
    ahead: str
    url: str = ""

    @classmethod
    def of(cls, pair: Pair, labels: Mapping[str, str]) -> "HeadToHead":
        return cls(labels[pair.a], labels[pair.b], pair, labels.get(pair.ahead or "", ""))

    @property
    def points(self) -> str:
        return f"{self.pair.difference.score / 1e4:+.1f}"

    def __str__(self) -> str:
        points = f"{self.points} points (95% interval {bounds(self.pair.difference)})"
        verdict = f"{self.ahead} is ahead" if self.ahead else "unresolved"
        return f"Task by task, {self.a} against {self.b}: {points}; {verdict}."


class Leaderboard:
    """A leaderboard, ready to show."""

    ticks = (0, 25, 50, 75, 100)

    def __init__(self, results: Results, entrants: Sequence[RecordedEntrant]) -> None:
        by_id = {entrant.id: entrant for entrant in entrants}
        self.results = results
        names = Counter(row.name for row in results.rows)
        labels = {r.id: f"{r.name} (run {by_id[r.id].run})" if names[r.name] > 1 else r.name for r in results.rows}
        self.lines = [
            LeaderboardLine(
                row,
                by_id[row.id],
                labels[row.id],
                _ties(row, results, labels),
                _remarks(row, by_id, names[row.name]),
            )
            for row in results.rows
        ]
        self.conclusion, self.basis = _conclusion(results, labels), _basis(results)
        self.matches = [HeadToHead.of(pair, labels) for pair in results.pairs]
        self.labels, self.calibration = labels, _calibration(results, labels)


def _ties(row: Row, results: Results, labels: Mapping[str, str]) -> list[str]:
    return [labels[other.id] for other in results.rows if other.id in row.tied_with]


def _calibration(results: Results, labels: Mapping[str, str]) -> list[str]:
    arms = [(labels[row.id], row.arms.a, row.arms.b) for row in results.rows if row.unranked != "control"]
    said = [f"Identical arms of {name}: {percent(a.score)} and {percent(b.score)}." for name, a, b in arms if a and b]
    always, never = len(results.solved_by_all), len(results.solved_by_none)
    return [*said, f"Tasks that were always solved: {always:,}. Never solved: {never:,}."] if said else []


def _remarks(row: Row, by_id: Mapping[str, RecordedEntrant], setups: int) -> list[str]:
    entrant, counts = by_id[row.id], row.counts
    why = ", ".join(filter(None, [entrant.unranked_by_owner, *entrant.irregularities]))
    earlier = [_earlier(run, by_id[run.id]) for run in row.other_runs if by_id[run.id].run < entrant.run]
    agent, limit = entrant.facts.agent, entrant.limit_microdollars
    notes = [
        row.unranked in UNRANKED_REASONS and UNRANKED_REASONS[row.unranked] + (f": {why}" if why else ""),
        setups > 1 and f"Run {entrant.run}, one of {setups} setups of this client and model",
        agent and agent.route == "operator" and "Not reached at the provider's own address",
        # The default limit is worth a remark only if it stopped an attempt.
        limit
        and (not entrant.facts.is_default_limit or counts.stopped_at_limit)
        and f"Limited to {format_dollars(limit)} an attempt",
        entrant.facts.limit_tokens and f"Limited to {entrant.facts.limit_tokens:,} tokens an attempt",
        *losses(counts),
        entrant.restarts and f"{format_count(entrant.restarts, 'attempt')} cut off and started again",
        entrant.refusals and f"{entrant.refusals} ended on a request that the provider refused",
        counts.stopped_at_limit and f"{counts.stopped_at_limit} stopped at a limit",
        earlier and f"{format_count(len(earlier), 'earlier run')} ({'; '.join(earlier)})",
        *(_later(run) for run in row.other_runs if by_id[run.id].run > entrant.run),
        row.arms.differ and "Its two arms differ by more than chance",
    ]
    return [note.rstrip(".") for note in notes if isinstance(note, str) and note]


def _earlier(run: OtherRun, entrant: RecordedEntrant) -> str:
    score = percent(run.all_tasks.score) if run.all_tasks else "unmeasured"
    return f"{score}, unranked by the creator: {entrant.unranked_by_owner}" if entrant.unranked_by_owner else score


def _later(run: OtherRun) -> str:
    state, counts = "lost too many attempts" if run.finished else "is unfinished", run.counts
    return f"A later run {state}: {counts.passed} passed of the {counts.valid} that were graded"


def top_scorers(results: Results) -> list[Row]:
    """Returns the ranked rows that have the highest score. There are several if they share it."""
    scores = [(row, row.headline.score) for row in results.ranked if row.headline]
    highest = max((score for _, score in scores), default=0)
    return [row for row, score in scores if score == highest]


def _conclusion(results: Results, labels: Mapping[str, str]) -> str:
    """One sentence that can be quoted."""
    if not (ranked := results.ranked):
        return "No entrant is ranked."
    leader = ranked[0]
    assert leader.headline
    tasks = format_count(results.headline_tasks, "fresh task" if results.fresh_since else "task")
    tasks += "" if results.fresh_since else " that may have been seen in training"
    score = f"{percent(leader.headline.score)} on {tasks} (95% interval {bounds(leader.headline)})"
    if len(ranked) == 1:
        return f"{labels[leader.id]}, the only ranked entrant, scores {score}."
    among = "ranked " if any(row.unranked not in (None, "control") for row in results.rows) else ""
    if len(sharing := top_scorers(results)) > 1:
        names = [labels[row.id] for row in sharing]
        who = " and ".join(names) if len(names) == 2 else f"{len(names)} entrants"
        same_interval = all(row.headline == leader.headline for row in sharing)
        figure = score if same_interval else f"{percent(leader.headline.score)} on {tasks}"
        also_tied = {other for row in sharing for other in row.tied_with} - {row.id for row in sharing}
        rest = f", and are tied with {format_count(len(also_tied), 'other')}" if also_tied else ""
        return f"{who} share the highest {among}score, {figure}{rest}."
    if not leader.tied_with:
        return f"{labels[leader.id]} leads with {score}, clear of every other {among}entrant."
    rivals = [labels[row.id] for row in ranked if row.id in leader.tied_with]
    others = " and ".join(rivals) if len(rivals) < 3 else f"{len(rivals)} others"
    tied_scores = [row.headline for row in ranked if row.id in leader.tied_with and row.headline]
    overlaps_all = all(other.upper >= leader.headline.lower for other in tied_scores)
    why = "their intervals overlap" if overlaps_all else "among this many entrants, the gap could be chance"
    tie = f"but is tied with {others}: {why}"
    return f"{labels[leader.id]} has the highest {among}score, {score}, {tie}."


def _basis(results: Results) -> str:
    if results.fresh_since:
        return (
            f"Ranked on the {results.headline_tasks} of {results.all_tasks} tasks that became public on or after "
            f"{results.fresh_since}, at least 30 days after every ranked model's training cutoff."
        )
    return f"Ranked on all {results.all_tasks} tasks. These tasks may have been seen in training."
