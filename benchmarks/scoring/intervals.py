"""Confidence intervals and significance tests, in exact arithmetic so that every machine gets the same figures."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from statistics import NormalDist

from fullbench.util.values import Value

# The normal quantile for a two-sided 95% interval.
Z = Fraction(196, 100)
MILLION = 10**6


class Interval(Value):
    """A figure and its 95% bounds, in parts per million."""

    score: int
    lower: int
    upper: int


def pass_rate(tasks: Iterable[tuple[int, int]]) -> Interval | None:
    """Returns the mean pass rate and its 95% interval in parts per million, given (passes, valid attempts) for each
    task.

    Tasks weigh equally, and a task with no valid attempt is skipped. Returns None if no task has a valid attempt.
    """
    measured = [(passes, valid) for passes, valid in tasks if valid]
    if not measured:
        return None
    count = len(measured)
    attempts = sum(valid for _, valid in measured)
    total, squares = _sum_and_sum_of_squares(measured)
    return _wilson(count, attempts, mean=total / count, spread=squares - total**2 / count)


def stratified_pass_rate(strata: Iterable[Iterable[tuple[int, int]]]) -> Interval | None:
    """Returns what `pass_rate` does, for tasks that come in groups of fixed sizes, such as a suite's repositories.

    The groups are not a sample, so only the spread within each one counts. That of a group with a single task cannot be
    known, and is taken around the mean of all tasks.
    """
    groups = [measured for stratum in strata if (measured := [task for task in stratum if task[1]])]
    if not groups:
        return None
    count = sum(map(len, groups))
    sums = [_sum_and_sum_of_squares(group) for group in groups]
    mean = sum((total for total, _ in sums), Fraction(0)) / count
    spread = Fraction(0)
    for group, (total, squares) in zip(groups, sums, strict=True):
        size = len(group)
        spread += (squares - total**2 / size) * size / (size - 1) if size > 1 else (total - mean) ** 2
    return _wilson(count, sum(valid for group in groups for _, valid in group), mean, spread)


def _sum_and_sum_of_squares(ratios: Sequence[tuple[int, int]]) -> tuple[Fraction, Fraction]:
    # Over a common denominator these are sums of integers, which is much faster than adding fractions.
    common = math.lcm(*{denominator for _, denominator in ratios})
    scaled = [numerator * (common // denominator) for numerator, denominator in ratios]
    return Fraction(sum(scaled), common), Fraction(sum(value**2 for value in scaled), common**2)


def _wilson(tasks: int, attempts: int, mean: Fraction, spread: Fraction) -> Interval:
    """Returns the 95% interval of a mean pass rate, as a Wilson interval with continuity correction.

    Attempts on one task are correlated, so it uses an effective sample size that is at most the number of attempts, and
    usually less. `spread` is the sum of the squared deviations of the tasks' pass rates. The formula adds 1 to it and
    to the expected spread, which keeps the size defined when all tasks have the same rate.
    """
    size = min(Fraction(attempts), tasks * (tasks * mean * (1 - mean) + 1) / (spread + 1))
    correction = 1 / (2 * size)

    def bound(rate: Fraction, side: int) -> Fraction:
        return (2 * size * rate + Z**2 + side * Z * _square_root(Z**2 + 4 * size * rate * (1 - rate))) / (
            2 * (size + Z**2)
        )

    lower = Fraction(0) if mean - correction <= 0 else bound(mean - correction, -1)
    upper = Fraction(1) if mean + correction >= 1 else bound(mean + correction, +1)
    return _rounded_interval(mean, max(lower, Fraction(0)), min(upper, Fraction(1)))


def critical_value(comparisons: int, tasks: int) -> Fraction:
    """Returns how many standard errors an interval must extend on each side of its estimate.

    The value is chosen so that, with `comparisons` intervals, all of them hold together 95% of the time.
    """
    z = bonferroni_z(comparisons)
    if comparisons == 1:
        return z
    # This far into the tail, a variance that is estimated from few tasks matters. The term approximates Student's t.
    return z + (z**3 + z) / (4 * (tasks + 1))


def bonferroni_z(comparisons: int) -> Fraction:
    """Returns the normal quantile of 1 - 0.025 / comparisons, rounded up so that no floating point can change it."""
    return Fraction(math.ceil(100 * NormalDist().inv_cdf(1 - 0.025 / comparisons)), 100)


def paired_difference(differences: Sequence[Fraction], comparisons: int = 1) -> Interval | None:
    """Returns the mean of two entrants' per-task differences in pass rate, with its interval, in parts per million.

    Returns None for no tasks. The interval is widened so that `comparisons` such intervals all hold together 95% of the
    time. Its bounds are computed with two imaginary tasks added, one won by each entrant.
    """
    if not differences:
        return None
    count = len(differences)
    total, squares = _sum_and_sum_of_squares([difference.as_integer_ratio() for difference in differences])
    middle = total / (count + 2)
    variance = ((squares + 2) / (count + 2) - middle**2) / (count + 1)
    margin = critical_value(comparisons, count) * _square_root(variance)
    return _rounded_interval(total / count, max(middle - margin, Fraction(-1)), min(middle + margin, Fraction(1)))


def sign_test(wins: int, losses: int) -> int:
    """Returns the exact two-sided p-value of a sign test, in parts per million."""
    # SciPy is slow to import, and most commands never score anything.
    from scipy.special import comb

    tosses = wins + losses
    tail = sum(int(comb(tosses, heads, exact=True)) for heads in range(min(wins, losses) + 1))
    return round_half_up(min(Fraction(1), Fraction(2 * tail, 2**tosses)) * MILLION)


def width_at_half(tasks: int) -> int:
    """Predicts the width of the interval around a score of 50% on that many tasks, in parts per million.

    The prediction assumes that most tasks are either always or never solved.
    """
    interval = _wilson(tasks, 6 * tasks, Fraction(1, 2), Fraction(18, 100) * tasks)
    return interval.upper - interval.lower


def round_half_up(value: Fraction) -> int:
    return math.floor(value + Fraction(1, 2))


def _square_root(value: Fraction) -> Fraction:
    """Returns the square root, rounded up at 18 decimals."""
    scaled = math.ceil(value * 10**36)
    return Fraction(math.isqrt(scaled - 1) + 1 if scaled else 0, 10**18)


def _rounded_interval(score: Fraction, lower: Fraction, upper: Fraction) -> Interval:
    """Returns an Interval in parts per million from fractions, rounding the lower bound down and the upper up."""
    return Interval(
        score=round_half_up(score * MILLION), lower=math.floor(lower * MILLION), upper=math.ceil(upper * MILLION)
    )
