"""Predicts the smallest true gap that some tasks and attempts would find four times in five."""

import math
from bisect import bisect_left
from statistics import NormalDist

from benchmarks.scoring.intervals import MILLION

# The variance of two real agents' difference on one task: the part that lasts, and the part that attempts average out.
_VARIANCE_OF_TASKS = 0.115
_VARIANCE_OF_ATTEMPTS = 0.125
_POWER = 0.8
_MAX_TASKS = 10**9


def detectable_difference(tasks: int, attempts: int, setups: int = 2) -> int:
    """Returns that gap in parts per million, for a comparison among this many setups."""
    normal = NormalDist()
    critical_value = normal.inv_cdf(1 - 0.025 / max(1, math.comb(setups, 2)))
    variance = _VARIANCE_OF_TASKS + _VARIANCE_OF_ATTEMPTS / attempts
    # A paired interval adds one made-up win and one made-up loss, which widens it most on few tasks.
    interval_reach = critical_value * math.sqrt((variance + 2 / tasks) / tasks)
    gap = interval_reach + normal.inv_cdf(_POWER) * math.sqrt(variance / tasks)
    return min(MILLION, round(gap * MILLION))


def tasks_to_detect(difference: int, attempts: int, setups: int = 2) -> int:
    """Returns how many tasks would find a gap, which is in parts per million."""
    counts = range(1, _MAX_TASKS)
    return 1 + bisect_left(counts, True, key=lambda tasks: detectable_difference(tasks, attempts, setups) <= difference)
