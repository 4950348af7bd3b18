"""Compares two setups' cost or time, task by task."""

import math
from collections.abc import Mapping
from statistics import fmean, stdev

from benchmarks.scoring.intervals import MILLION, Interval

_MIN_TASKS = 3


def paired_change(a: Mapping[str, float], b: Mapping[str, float]) -> Interval | None:
    """Returns how much larger a's total is than b's, in parts per million of b's, given each one's mean on each task.

    The 95% interval is Student's, on the logarithm of the ratio, by the delta method. Returns None if they share too
    few tasks, or if either total is zero.
    """
    # SciPy is slow to import.
    from scipy.special import stdtrit

    tasks = sorted(a.keys() & b.keys())
    if len(tasks) < _MIN_TASKS:
        return None
    mean_a, mean_b = fmean(a[task] for task in tasks), fmean(b[task] for task in tasks)
    if not (mean_a and mean_b):
        return None
    standard_error = stdev(a[task] / mean_a - b[task] / mean_b for task in tasks) / math.sqrt(len(tasks))
    factor = math.exp(float(stdtrit(len(tasks) - 1, 0.975)) * standard_error)
    ratio = mean_a / mean_b
    score, lower, upper = (round((each - 1) * MILLION) for each in (ratio, ratio / factor, ratio * factor))
    return Interval(score=score, lower=lower, upper=upper)
