"""How often any pair of equal entrants parts by chance, under each set of scoring rules."""

import math
from fractions import Fraction
from itertools import combinations

import numpy

from benchmarks.scoring import intervals

BOARDS = 20_000


def share_parted(rng, entrants, tasks, attempts, shape, comparisons):
    """Applies the head-to-head formula in floating point, which is quick enough for this many boards."""
    chances = rng.beta(shape, shape, (BOARDS, 1, tasks))
    rates = rng.binomial(attempts, chances, (BOARDS, entrants, tasks)) / attempts
    z = float(intervals.critical_value(comparisons))
    parted = numpy.zeros(BOARDS, dtype=bool)
    for a, b in combinations(range(entrants), 2):
        differences = rates[:, a] - rates[:, b]
        middle = differences.sum(1) / (tasks + 2)
        variance = (((differences**2).sum(1) + 2) / (tasks + 2) - middle**2) / (tasks + 1)
        is_ahead = abs(middle) > z * numpy.sqrt(variance)
        parted |= is_ahead
    # The last pair is checked against the product's own exact arithmetic.
    for board in range(100):
        exact = intervals.paired_difference(
            [Fraction(round(d * attempts), attempts) for d in differences[board]], comparisons
        )
        assert is_ahead[board] == (exact.lower > 0 or exact.upper < 0)
    return parted.mean()


def main():
    rng = numpy.random.default_rng(1)
    settings = [(tasks, attempts, shape) for tasks in (10, 30, 100) for attempts in (1, 3, 6) for shape in (0.3, 50)]
    print("entrants  rules 1, worst  rules 2, worst")
    for entrants in (2, 3, 6, 20):
        worst = [
            max(share_parted(rng, entrants, *setting, comparisons) for setting in settings)
            for comparisons in (1, math.comb(entrants, 2))
        ]
        print(f"{entrants:>8}  {worst[0]:>14.1%}  {worst[1]:>14.1%}", flush=True)


if __name__ == "__main__":
    main()
