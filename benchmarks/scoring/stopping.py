"""The rule by which an evaluation drops a setup that is clearly behind, and stops once its answer is in.

Every setup attempts the tasks in one fixed order, once each before any second time. That sequence is cut into stages,
and the results are looked at when a stage has ended. A decision depends only on which cells passed, so it is the same
whatever order they finished in. docs/explanation/scoring.md gives the formulas.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations
from statistics import NormalDist
from typing import NamedTuple

from benchmarks.scoring.intervals import MILLION, Interval
from benchmarks.scoring.results import Pair
from fullbench.util.values import Value

DEFAULT_MARGIN = 50_000
# The looks come after these numbers of passes over all the tasks, and after the last.
_PASSES = (0.25, 0.5, 0.75, 1, 1.5, 2, 4, 8, 16, 32, 64)
# On fewer tasks than this, no look could find anything.
_MIN_TASKS = 8
# The chance of error that is allowed at the first look, at each other early one, and at the last. Looks share most of
# their data, so together they err under 5% of the time. These were chosen by replaying real results.
_FIRST_ERROR = 0.003
_EARLY_ERROR = 0.01
_LAST_ERROR = 0.038
_LAST_ERROR_OF_A_LONG_PLAN = 0.025
_LONG_PLAN_STAGES = 8


class Rule(Value):
    """The terms on which one evaluation's results are looked at."""

    # With one stage, nothing stops early.
    stages: int = 1
    # Setups that differ by less than this, in parts per million, are the same.
    margin: int = DEFAULT_MARGIN


class CellResult(NamedTuple):
    """One cell of a setup that is not a control. `passed` is None if the cell has no verdict."""

    setup: str
    task: str
    stage: int
    passed: bool | None


@dataclass
class Decision:
    """What the looks so far have found."""

    # The last stage that counts for each setup that has been dropped.
    dropped: dict[str, int] = field(default_factory=dict)
    # The stage after which the evaluation stopped, if it has.
    stopped_after: int | None = None
    # The latest comparison of each pair, whose `a` sorts before its `b`.
    pairs: dict[tuple[str, str], Pair] = field(default_factory=dict)

    def needs(self, setup: str, stage: int) -> bool:
        """Returns whether a setup's cells in a stage still count. A control's do until the evaluation stops."""
        last_stage = self.dropped.get(setup, self.stopped_after)
        return last_stage is None or stage <= last_stage


def stage_ends(tasks: int, attempts: int) -> list[int]:
    """Returns how many cells each setup has had at the end of each stage."""
    early = {math.ceil(passes * tasks) for passes in _PASSES if passes < attempts}
    return [*sorted(end for end in early if min(end, tasks) >= _MIN_TASKS and end < tasks * attempts), tasks * attempts]


def decide(cells: Iterable[CellResult], rule: Rule) -> Decision:
    """Looks at each stage in turn, and returns what follows.

    An early look is taken only if every cell up to it has a verdict. The last look takes whatever has one.
    """
    by_stage = defaultdict(list)
    passes: dict[str, Counter[str]] = {}
    for cell in cells:
        by_stage[cell.stage].append(cell)
        passes.setdefault(cell.setup, Counter())
    valid: dict[str, Counter[str]] = {setup: Counter() for setup in passes}
    comparisons = max(1, math.comb(len(passes), 2))
    decision = Decision()
    is_complete = True
    for stage in range(rule.stages):
        standing = sorted(passes.keys() - decision.dropped.keys())
        for setup, task, _, passed in by_stage[stage]:
            if setup not in decision.dropped:
                is_complete &= passed is not None
                valid[setup][task] += passed is not None
                passes[setup][task] += bool(passed)
        if not is_complete and stage < rule.stages - 1:
            continue
        rates = {each: {task: passes[each][task] / n for task, n in valid[each].items() if n} for each in standing}
        z = NormalDist().inv_cdf(1 - _allowed_error(stage, rule) / 2 / comparisons)
        pairs = [pair for a, b in combinations(standing, 2) if (pair := _compare(a, b, rates, z, comparisons))]
        decision.pairs |= {(pair.a, pair.b): pair for pair in pairs}
        behind = {pair.b if pair.ahead == pair.a else pair.a for pair in pairs if pair.ahead}
        decision.dropped |= dict.fromkeys(behind, stage)
        if all(is_within(pair.difference, rule.margin) for pair in pairs if behind.isdisjoint((pair.a, pair.b))):
            decision.stopped_after = stage
            break
    return decision


def is_within(difference: Interval, margin: int) -> bool:
    return -margin <= difference.lower and difference.upper <= margin


def _allowed_error(stage: int, rule: Rule) -> float:
    if rule.stages == 1:
        return 0.05
    if stage == 0:
        return _FIRST_ERROR
    if stage < rule.stages - 1:
        return _EARLY_ERROR if rule.stages < _LONG_PLAN_STAGES else _EARLY_ERROR * 0.7
    return _LAST_ERROR if rule.stages < _LONG_PLAN_STAGES else _LAST_ERROR_OF_A_LONG_PLAN


def _compare(a: str, b: str, rates: dict[str, dict[str, float]], z: float, comparisons: int) -> Pair | None:
    """Returns `intervals.paired_difference` for another critical value. No signed document holds it, so floats do."""
    theirs = rates[b]
    differences = [rate - theirs[task] for task, rate in rates[a].items() if task in theirs]
    if not (count := len(differences)):
        return None
    total = math.fsum(differences)
    middle = total / (count + 2)
    variance = ((math.fsum([each * each for each in differences]) + 2) / (count + 2) - middle**2) / (count + 1)
    critical_value = z if comparisons == 1 else z + (z**3 + z) / (4 * (count + 1))
    reach = critical_value * math.sqrt(variance)
    lower, upper = math.floor(max(-1, middle - reach) * MILLION), math.ceil(min(1, middle + reach) * MILLION)
    difference = Interval(score=round(total / count * MILLION), lower=lower, upper=upper)
    return Pair(a=a, b=b, tasks=count, difference=difference, ahead=a if lower > 0 else b if upper < 0 else None)
