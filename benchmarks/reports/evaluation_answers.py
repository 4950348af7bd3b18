"""Words an evaluation's answer: its conclusion, what the difference costs in money and time, and what to do next."""

import math
from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum
from statistics import fmean

from benchmarks.evaluations.run_records import SetupRecord
from benchmarks.reports import conclusions
from benchmarks.reports.evaluation_scores import EvaluationScores
from benchmarks.runs.results.version_scores import have_all_ended
from benchmarks.scoring import power, ratios, stopping
from benchmarks.scoring.intervals import Interval
from benchmarks.scoring.results import Row
from fullbench.util.text import format_count, format_dollars, format_list

# The words for less and for more of each measure of an attempt.
_COMPARATIVES = {"microdollars": ("cheaper per attempt", "dearer per attempt"), "milliseconds": ("quicker", "slower")}


class Verdict(StrEnum):
    """The kind of answer that an evaluation has."""

    BEST = "best"
    # The setups that are not behind are all within the margin of each other.
    SAME = "same"
    UNRESOLVED = "unresolved"
    # Fewer than two setups can be compared.
    NONE = "none"


@dataclass(frozen=True)
class Answer:
    scores: EvaluationScores
    margin: int

    @property
    def verdict(self) -> Verdict:
        scores = self.scores
        if len(scores.results.ranked) < 2:
            return Verdict.NONE
        if len(scores.standing) == 1:
            return Verdict.BEST
        ids = {row.id for row in scores.standing}
        pairs = [pair for pair in scores.results.pairs if ids.issuperset((pair.a, pair.b))]
        is_same = pairs and all(stopping.is_within(pair.difference, self.margin) for pair in pairs)
        return Verdict.SAME if is_same else Verdict.UNRESOLVED

    @property
    def conclusion(self) -> str:
        setups = self.scores.setups.values()
        if all(setup.is_control for setup in setups):
            return "It has only controls, so there is nothing to compare."
        if self.verdict == Verdict.SAME:
            names = [row.name for row in self.scores.standing]
            listed = " and ".join(names) if len(names) == 2 else format_list(names, 3)
            return f"{listed} are the same, within {self.margin / 1e4:g} points."
        is_finished = all(have_all_ended(setup.attempts) for setup in setups)
        return conclusions.evaluation_conclusion(self.scores.results, self.scores.standing[1:], is_finished)

    @property
    def trade_off(self) -> str:
        """A sentence that sets the setup to prefer against its nearest rival, or "" if there are not two."""
        if self.verdict == Verdict.NONE:
            return ""
        preferred = self._preferred
        return self.describe_pair(preferred, next(row for row in self.scores.results.ranked if row != preferred))

    @property
    def next_step(self) -> str:
        if self.verdict == Verdict.NONE:
            return ""
        if self.verdict == Verdict.UNRESOLVED:
            return self.describe_finding_out()
        is_for_cost = self.verdict == Verdict.SAME and self._cheaper_than_rest()
        if self.verdict == Verdict.SAME and not is_for_cost:
            return "Any of them will do."
        return f"Use {self._preferred.name}{', which costs least' if is_for_cost else ''}."

    def describe_pair(self, row: Row, rival: Row) -> str:
        """Returns a sentence such as "Against B, A is no more than 4 points worse, and 38% quicker (31% to 44%)."."""
        pair = self.scores.pair(row, rival)
        if not pair:
            return ""
        lower, upper = pair.difference.lower / 1e4, pair.difference.upper / 1e4
        if lower > 0:
            clauses = [f"{math.floor(lower)} to {math.ceil(upper)} points better"]
        elif upper < 0:
            clauses = [f"{math.floor(-upper)} to {math.ceil(-lower)} points worse"]
        elif -pair.difference.lower <= self.margin:
            clauses = [f"no more than {format_count(math.ceil(-lower), 'point')} worse"]
        else:
            clauses = [f"between {math.ceil(-lower)} points worse and {math.ceil(upper)} better"]
        for measure, words in _COMPARATIVES.items():
            change = self.change(row.id, rival.id, measure)
            # A change of under 1% is no news.
            if change and (change.lower >= 5000 or change.upper <= -5000):
                least, most = sorted(abs(bound) / 1e4 for bound in (change.lower, change.upper))
                clauses.append(
                    f"{abs(change.score) / 1e4:.0f}% {words[change.score > 0]} ({least:.0f}% to {most:.0f}%)"
                )
        listed = f"{', '.join(clauses[:-1])}, and {clauses[-1]}" if clauses[1:] else clauses[0]
        return f"Against {rival.name}, {row.name} is {listed}."

    def change(self, setup_id: str, rival_id: str, measure: str) -> Interval | None:
        """Returns how much more one setup's attempts take than another's, in "microdollars" or "milliseconds"."""
        own, theirs = (_means_by_task(self.scores.setups[each], measure) for each in (setup_id, rival_id))
        return ratios.paired_change(own, theirs)

    def describe_finding_out(self) -> str:
        """Returns a sentence on how many more tasks would settle an unresolved comparison, and what they would cost."""
        standing = self.scores.standing
        pair = self.scores.pair(standing[0], standing[1])
        setups = [self.scores.setups[row.id] for row in standing]
        attempts = max(attempt.repetition for attempt in setups[0].attempts)
        gap = max(abs(pair.difference.score) if pair else 0, self.margin)
        tasks = self.scores.results.all_tasks
        # It was not found on these tasks, so at least half as many again are needed.
        more = max(power.tasks_to_detect(gap, max(1, attempts), len(standing)) - tasks, math.ceil(tasks / 2))
        costs = [_means_by_task(setup, "microdollars") for setup in setups]
        cost = round(more * attempts * sum(fmean(each.values()) for each in costs if each))
        price = f", for about {format_dollars(cost)}" if all(costs) else ""
        added = format_count(more, "task")
        return (
            f"To find a gap of {gap / 1e4:.0f} points four times in five, add about {added}{price}. "
            "Mine further back, or make a suite of several repositories."
        )

    @property
    def _preferred(self) -> Row:
        """The best setup or, among several that could be, the one that is surely the cheapest."""
        return self._cheaper_than_rest() or self.scores.standing[0]

    def _cheaper_than_rest(self) -> Row | None:
        standing = self.scores.standing
        cheapest = min(
            standing, key=lambda row: sum(_means_by_task(self.scores.setups[row.id], "microdollars").values())
        )
        changes = [self.change(cheapest.id, row.id, "microdollars") for row in standing if row != cheapest]
        return cheapest if changes and all(change and change.upper < 0 for change in changes) else None


def _means_by_task(setup: SetupRecord, measure: str) -> dict[str, float]:
    """Returns the mean of a measure over each task's graded attempts, or nothing if any attempt lacks the measure."""
    values = defaultdict(list)
    for attempt in setup.attempts:
        if attempt.is_valid:
            if (value := getattr(attempt, measure)) is None:
                return {}
            values[attempt.task].append(value)
    return {task: fmean(each) for task, each in values.items()}
