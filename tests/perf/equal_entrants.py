"""How often any pair of equal entrants is told apart by chance, under each set of scoring rules."""

import math
from fractions import Fraction

import numpy

from benchmarks.scoring import intervals

BOARDS = 20_000


def share_parted(rng, entrants, tasks, attempts, shape, comparisons):
    """Applies the head-to-head formula in floating point, which is quick enough for this many boards."""
    chances = rng.beta(shape, shape, (BOARDS, 1, tasks))
    rates = rng.binomial(attempts, chances, (BOARDS, entrants, tasks)) / attempts
    sums = rates.sum(2)
    products = rates @ rates.transpose(0, 2, 1)
    squares = products.diagonal(axis1=1, axis2=2)
    middle = (sums[:, :, None] - sums[:, None, :]) / (tasks + 2)
    squared_differences = squares[:, :, None] + squares[:, None, :] - 2 * products
    variance = ((squared_differences + 2) / (tasks + 2) - middle**2) / (tasks + 1)
    is_ahead = middle > float(intervals.critical_value(comparisons, tasks)) * numpy.sqrt(variance)
    # One pair of some boards is checked against the product's own exact arithmetic.
    for board in range(100):
        differences = [Fraction(round(each * attempts), attempts) for each in rates[board, 0] - rates[board, 1]]
        assert is_ahead[board, 0, 1] == (intervals.paired_difference(differences, comparisons).lower > 0)
    return is_ahead.any((1, 2)).mean()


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
