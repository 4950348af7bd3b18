"""Measures how large a result is, and decides whether its page is labelled a small sample."""

import math
from dataclasses import dataclass

from benchmarks.runs.results.version_scores import Standings

# Below any of these a page is labelled a small sample, whatever minimums the operator has set.
STANDARD_SIZES = {"tasks": 50, "entrants": 2, "repetitions": 3}


@dataclass(frozen=True)
class Minimum:
    """A required number of tasks, ranked entrants or repetitions, with the number that a version has."""

    name: str
    actual: int
    required: int

    @property
    def is_met(self) -> bool:
        return self.actual >= self.required

    @property
    def label(self) -> str:
        return "Ranked entrants" if self.name == "entrants" else self.name.capitalize()


def compare_sizes(standings: Standings, required: dict[str, int]) -> list[Minimum]:
    """Returns each required number of tasks, ranked entrants and repetitions, with the number that a version has.

    A version's number of repetitions is the lowest among its ranked entrants. More tasks need fewer repetitions.
    """
    ranked_ids = {row.id for row in standings.results.ranked}
    repetitions = [entrant.repetitions for entrant in standings.entrants if entrant.id in ranked_ids]
    actual = {
        "tasks": standings.results.all_tasks,
        "entrants": len(ranked_ids),
        "repetitions": min(repetitions, default=required["repetitions"]),
    }
    required = required | {"repetitions": required_repetitions(standings.results.all_tasks, required)}
    return [Minimum(name, actual[name], size) for name, size in required.items()]


def required_repetitions(tasks: int, required: dict[str, int]) -> int:
    """Returns the repetitions that give `tasks` tasks as many attempts as the required sizes have."""
    return math.ceil(required["tasks"] * required["repetitions"] / max(tasks, required["tasks"], 1))


def is_small_sample(standings: Standings) -> bool:
    """Returns True if the results have fewer tasks, ranked entrants or repetitions than STANDARD_SIZES requires."""
    return not all(minimum.is_met for minimum in compare_sizes(standings, STANDARD_SIZES))
