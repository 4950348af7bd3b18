"""Predicts the smallest true gap that some tasks and attempts would find four times in five."""

import math
from statistics import NormalDist

from benchmarks.scoring.intervals import MILLION

# The variance of two real agents' difference on one task: the part that lasts, and the part that attempts average out.
_VARIANCE_OF_TASKS = 0.115
_VARIANCE_OF_ATTEMPTS = 0.125
_POWER = 0.8


def detectable_difference(tasks: int, attempts: int, setups: int = 2) -> int:
    """Returns that gap in parts per million, for a comparison among this many setups."""
    return min(MILLION, round(math.sqrt(_needed_product(attempts, setups) / tasks) * MILLION))


def tasks_to_detect(difference: int, attempts: int, setups: int = 2) -> int:
    """Returns how many tasks would find a gap, which is in parts per million."""
    return math.ceil(_needed_product(attempts, setups) / (difference / MILLION) ** 2)


def _needed_product(attempts: int, setups: int) -> float:
    """Returns the least product of the number of tasks and the square of the gap."""
    normal = NormalDist()
    standard_errors = normal.inv_cdf(1 - 0.025 / max(1, math.comb(setups, 2))) + normal.inv_cdf(_POWER)
    return standard_errors**2 * (_VARIANCE_OF_TASKS + _VARIANCE_OF_ATTEMPTS / attempts)
