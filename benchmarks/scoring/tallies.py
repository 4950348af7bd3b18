"""Counts one entrant's attempts, and derives its pass rate, cost and time from them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from fractions import Fraction
from statistics import median_high, median_low
from typing import Literal

from benchmarks.scoring import intervals
from benchmarks.scoring.inputs import ScoredAttempt, ScoredEntrant
from benchmarks.scoring.intervals import Interval
from benchmarks.scoring.results import Arms, Counts

# A p-value of 5%, in parts per million.
SIGNIFICANT = 50_000


class Tally:
    """The attempts of one entrant or one arm, counted by task, from which its pass rate, cost and time are derived.

    For a suite, `strata` has the member that each task belongs to.
    """

    def __init__(self, attempts: Iterable[ScoredAttempt], strata: Mapping[str, str] | None = None) -> None:
        self._strata = strata
        self.attempts = list(attempts)
        self.valid = [attempt for attempt in self.attempts if attempt.is_valid]
        self.valid_by_task = Counter(attempt.task for attempt in self.valid)
        self.passes_by_task = Counter(attempt.task for attempt in self.valid if attempt.outcome == "passed")
        self.rates = {task: Fraction(self.passes_by_task[task], valid) for task, valid in self.valid_by_task.items()}

    def interval(self, tasks: Collection[str]) -> Interval | None:
        """Returns the pass rate on the given tasks with its 95% interval, or None if none has a valid attempt."""
        if self._strata is None:
            return intervals.pass_rate((self.passes_by_task[task], self.valid_by_task[task]) for task in tasks)
        by_stratum = defaultdict(list)
        for task in tasks:
            by_stratum[self._strata[task]].append((self.passes_by_task[task], self.valid_by_task[task]))
        return intervals.stratified_pass_rate(by_stratum.values())

    def counts(self) -> Counts:
        outcomes = Counter(attempt.outcome for attempt in self.attempts)
        return Counts(
            scheduled=len(self.attempts),
            attempted=len(self.attempts) - outcomes["pending"] - outcomes["cancelled"],
            valid=len(self.valid),
            passed=outcomes["passed"],
            provider_errors=outcomes["provider_error"],
            infra_errors=outcomes["infra_error"],
            cancelled=outcomes["cancelled"],
            stopped_at_limit=sum(attempt.stopped is not None for attempt in self.valid),
        )

    def cost_per_solve(self) -> int | Literal["none_passed", "price_unknown"]:
        """Returns the total cost of the valid attempts divided by the number that passed, in microdollars.

        Returns "none_passed" or "price_unknown" if there is no such figure.
        """
        passed = self.passes_by_task.total()
        if not passed:
            return "none_passed"
        if any(attempt.microdollars is None for attempt in self.valid):
            return "price_unknown"
        return intervals.round_half_up(Fraction(sum(attempt.microdollars or 0 for attempt in self.valid), passed))

    def median_milliseconds(self) -> int | None:
        times = [attempt.milliseconds for attempt in self.valid if attempt.milliseconds is not None]
        return intervals.round_half_up(Fraction(median_low(times) + median_high(times), 2)) if times else None

    def arms(self) -> Arms:
        """Scores the two identical arms apart, and tests whether they differ by more than chance."""
        a, b = (Tally(attempt for attempt in self.valid if attempt.arm == arm) for arm in "ab")
        differences = a.differences(b, self.rates)
        wins = sum(difference > 0 for difference in differences)
        losses = sum(difference < 0 for difference in differences)
        p_value = intervals.sign_test(wins, losses)
        return Arms(a=a.interval(self.rates), b=b.interval(self.rates), sign_test=p_value, differ=p_value < SIGNIFICANT)

    def differences(self, other: "Tally", tasks: Iterable[str]) -> list[Fraction]:
        """Returns this tally's pass rate minus `other`'s, for each given task on which both have a valid attempt."""
        return [self.rates[task] - other.rates[task] for task in tasks if task in self.rates and task in other.rates]

    def lost_too_many(self, tasks: Collection[str]) -> bool:
        """Returns True if any task has no valid attempt, or if over 5% of all attempts were not graded."""
        lost = len(self.attempts) - len(self.valid)
        return any(task not in self.rates for task in tasks) or lost * 20 > len(self.attempts)

    def often_hit_cost_limit(self) -> bool:
        """Returns True if over 10% of the attempts were stopped by the cost limit."""
        return sum(attempt.stopped == "spending" for attempt in self.attempts) * 10 > len(self.attempts)


def has_higher_limit(rival: ScoredEntrant, entrant: ScoredEntrant) -> bool:
    """Returns True if `rival` was allowed to spend more on an attempt than `entrant`. No limit counts as highest."""
    if entrant.limit_microdollars is None:
        return False
    return rival.limit_microdollars is None or rival.limit_microdollars > entrant.limit_microdollars
