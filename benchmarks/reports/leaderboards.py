"""A version's leaderboard, ready to show: its lines, their notes, the head-to-head pairs and the conclusion."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from benchmarks.reports import conclusions, figures
from benchmarks.runs.results.version_scores import RecordedEntrant
from benchmarks.scoring.intervals import Interval
from benchmarks.scoring.results import OtherRun, Pair, Results, Row
from fullbench.util.text import format_count, format_dollars
from sandboxes.clients import title_of

_CONTROL_SUBTITLES = {"reference": "Control: the upstream fix", "nothing": "Control: no change"}


@dataclass(frozen=True)
class LeaderboardLine:
    """One entrant's row of a leaderboard, ready to show."""

    row: Row
    entrant: RecordedEntrant
    # The entrant's name, with its run number if another line has the same name.
    label: str
    # The labels of the lines that it is tied with.
    ties: list[str]
    # Anything else that a reader should know about the result.
    remarks: list[str]
    # The handle of the creator who contributed the entrant, if one did.
    by: str = ""

    @property
    def model(self) -> str:
        """The id of the entrant's model, or an empty string for a control or a scripted model."""
        facts = self.entrant.facts
        return facts.agent.model if facts.agent and not facts.is_scripted else ""

    @property
    def score(self) -> int | None:
        """The score to show, in parts per million: on the headline tasks if the entrant is ranked, and otherwise on
        all.

        It is None if no attempt was graded.
        """
        interval = self.row.headline or self.row.all_tasks
        return interval.score if interval else None

    @property
    def interval(self) -> Interval | None:
        """The score's 95% interval. A control has none, since its score is fixed and estimates nothing."""
        return None if self.entrant.is_control else self.row.headline or self.row.all_tasks

    @property
    def rank(self) -> str:
        """The entrant's rank in words, such as "1 (tied)", for use outside the leaderboard's table."""
        return f"{self.row.rank} (tied)" if self.row.rank and self.row.tied_with else self.short_rank

    @property
    def short_rank(self) -> str:
        return figures.short_rank(self.row)

    @property
    def title(self) -> str:
        agent = self.entrant.facts.agent
        return agent.model if agent else self.row.name

    @property
    def subtitle(self) -> str:
        """The entrant's client, version and effort, or what a control does."""
        agent = self.entrant.facts.agent
        if not agent:
            return _CONTROL_SUBTITLES.get(self.row.name, "")
        client = title_of(agent.client)
        effort = f", {agent.effort} effort" if agent.effort else ""
        credit = f"By @{self.by} · " if self.by else ""
        return f"{credit}{client} {agent.client_version}{effort}"

    @property
    def cost(self) -> str:
        return figures.NO_VALUE if self.entrant.is_control else figures.cost_per_solve(self.row)

    @property
    def time(self) -> str:
        return figures.NO_VALUE if self.entrant.is_control else figures.median_time(self.row)


@dataclass(frozen=True)
class HeadToHead:
    """A comparison of two entrants task by task, which names them by their labels."""

    a: str
    b: str
    pair: Pair
    # The label of the one that is ahead, or empty if the comparison is unresolved.
    ahead: str
    url: str = ""

    @classmethod
    def from_pair(cls, pair: Pair, labels: Mapping[str, str]) -> Self:
        return cls(labels[pair.a], labels[pair.b], pair, ahead=labels[pair.ahead] if pair.ahead else "")

    @property
    def points(self) -> str:
        """The first entrant's lead in percentage points, with its sign."""
        return f"{self.pair.difference.score / 1e4:+.1f}"

    def __str__(self) -> str:
        points = f"{self.points} points (95% interval {figures.bounds(self.pair.difference)})"
        verdict = f"{self.ahead} is ahead" if self.ahead else "unresolved"
        return f"Task by task, {self.a} against {self.b}: {points}; {verdict}."


class Leaderboard:
    """A version's results, with everything that the terminal and the pages show of them."""

    ticks = figures.AXIS_TICKS

    def __init__(self, results: Results, entrants: Sequence[RecordedEntrant]) -> None:
        entrants_by_id = {entrant.id: entrant for entrant in entrants}
        name_counts = Counter(row.name for row in results.rows)
        self.results = results
        self.labels = {
            row.id: f"{row.name} (run {entrants_by_id[row.id].run})" if name_counts[row.name] > 1 else row.name
            for row in results.rows
        }
        self.lines = [
            LeaderboardLine(
                row=row,
                entrant=entrants_by_id[row.id],
                label=self.labels[row.id],
                ties=[self.labels[other.id] for other in results.rows if other.id in row.tied_with],
                remarks=[remark.rstrip(".") for remark in _remarks(row, entrants_by_id, name_counts[row.name])],
            )
            for row in results.rows
        ]
        self.matches = [HeadToHead.from_pair(pair, self.labels) for pair in results.pairs]
        self.conclusion = conclusions.leaderboard_conclusion(results, self.labels)
        self.basis = _describe_basis(results)
        self.calibration = _describe_calibration(results, self.labels)


def _describe_basis(results: Results) -> str:
    """Returns a sentence that says which tasks the ranking is based on."""
    if results.fresh_since:
        return (
            f"Ranked on the {results.headline_tasks} of {results.all_tasks} tasks that became public on or after "
            f"{results.fresh_since}, at least 30 days after every ranked model's training cutoff."
        )
    return f"Ranked on all {results.all_tasks} tasks. These tasks may have been seen in training."


def _describe_calibration(results: Results, labels: Mapping[str, str]) -> list[str]:
    """Returns sentences that show how noisy the benchmark is.

    They give the scores of each entrant's two arms, and the numbers of tasks that were always solved and never solved.
    """
    sentences = []
    for row in results.rows:
        if row.unranked != "control" and row.arms.a and row.arms.b:
            scores = f"{figures.percent(row.arms.a.score)} and {figures.percent(row.arms.b.score)}"
            sentences.append(f"Identical arms of {labels[row.id]}: {scores}.")
    if sentences:
        always = len(results.solved_by_all)
        never = len(results.solved_by_none)
        sentences.append(f"Tasks that were always solved: {always:,}. Never solved: {never:,}.")
    return sentences


def _remarks(row: Row, entrants_by_id: Mapping[str, RecordedEntrant], setups_with_name: int) -> Iterator[str]:
    """Yields what a reader should know about an entrant's result, most important first."""
    entrant = entrants_by_id[row.id]
    if row.unranked in figures.UNRANKED_REASONS:
        reason = figures.UNRANKED_REASONS[row.unranked]
        details = ", ".join(filter(None, [entrant.unranked_by_owner, *entrant.irregularities]))
        yield f"{reason}: {details}" if details else reason
    if setups_with_name > 1:
        yield f"Run {entrant.run}, one of {setups_with_name} setups of this client and model"
    yield from _setup_remarks(row, entrant)
    yield from _attempt_remarks(row, entrant)
    yield from _other_run_remarks(row, entrants_by_id)
    if row.arms.differ:
        yield "Its two arms differ by more than chance"


def _setup_remarks(row: Row, entrant: RecordedEntrant) -> Iterator[str]:
    facts = entrant.facts
    if facts.agent and facts.agent.route == "operator":
        yield "Not reached at the provider's own address"
    # The default limit is worth a remark only if it stopped an attempt.
    if entrant.limit_microdollars and (not facts.is_default_limit or row.counts.stopped_at_limit):
        yield f"Limited to {format_dollars(entrant.limit_microdollars)} an attempt"
    if facts.limit_tokens:
        yield f"Limited to {facts.limit_tokens:,} tokens an attempt"


def _attempt_remarks(row: Row, entrant: RecordedEntrant) -> Iterator[str]:
    yield from figures.describe_ungraded(row.counts)
    if days := sorted(attempt.ran_on for attempt in entrant.attempts if attempt.ran_on):
        period = f"on {days[0]}" if days[0] == days[-1] else f"from {days[0]} to {days[-1]}"
        yield f"{format_count(len(days), 'attempt')} carried forward, run {period}"
    if entrant.restarts:
        yield f"{format_count(entrant.restarts, 'attempt')} cut off and started again"
    if entrant.refusals:
        yield f"{entrant.refusals} ended on a request that the provider refused"
    if row.counts.stopped_at_limit:
        yield f"{row.counts.stopped_at_limit} stopped at a limit"


def _other_run_remarks(row: Row, entrants_by_id: Mapping[str, RecordedEntrant]) -> Iterator[str]:
    """Yields notes on the results of a setup's earlier and later runs, which its leaderboard row does not count.

    They are shown so that nobody can hide a result by running the setup again.
    """
    run_number = entrants_by_id[row.id].run
    earlier = [run for run in row.other_runs if entrants_by_id[run.id].run < run_number]
    later = [run for run in row.other_runs if entrants_by_id[run.id].run > run_number]
    if earlier:
        scores = "; ".join(_describe_earlier_run(run, entrants_by_id[run.id]) for run in earlier)
        yield f"{format_count(len(earlier), 'earlier run')} ({scores})"
    for run in later:
        state = "lost too many attempts" if run.finished else "is unfinished"
        yield f"A later run {state}: {run.counts.passed} passed of the {run.counts.valid} that were graded"


def _describe_earlier_run(run: OtherRun, entrant: RecordedEntrant) -> str:
    score = figures.percent(run.all_tasks.score) if run.all_tasks else "unmeasured"
    return f"{score}, unranked by the creator: {entrant.unranked_by_owner}" if entrant.unranked_by_owner else score
