"""The arithmetic of scores and their intervals."""

import random
import statistics
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from benchmarks.scoring import intervals
from benchmarks.scoring.intervals import MILLION, Interval

# For each task, its passes and its valid attempts.
TALLIES = st.lists(st.integers(1, 20).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))), min_size=1)


@pytest.mark.parametrize(
    ("tallies", "score", "lower", "upper"),
    [
        (
            [(6, 6), (6, 6), (5, 6), (3, 6), (1, 5), (0, 6), (0, 6), (0, 4), (2, 6), (5, 5), (0, 0)],
            486667,
            220725,
            759524,
        ),
        ([(6, 6)] * 30, 1000000, 858675, 1000000),
        ([(0, 6)] * 50, 0, 0, 88879),
        ([(3, 6)] * 10, 500000, 329939, 670061),
        ([(6, 6)] * 15 + [(0, 6)] * 15, 500000, 316846, 683154),
    ],
)
def test_the_pass_rate_matches_its_test_vectors(tallies, score, lower, upper):
    assert intervals.pass_rate(tallies) == Interval(score=score, lower=lower, upper=upper)


@pytest.mark.parametrize(("tasks", "points"), [(30, 32), (50, 25), (200, 12)])
def test_more_tasks_give_a_narrower_interval(tasks, points):
    assert round(intervals.width_at_half(tasks) / 10_000) == points


@given(TALLIES, st.randoms())
def test_an_interval_holds_its_score_ignores_order_and_mirrors(tallies, rng):
    interval = intervals.pass_rate(tallies)
    assert 0 <= interval.lower <= interval.score <= interval.upper <= MILLION
    assert interval == intervals.pass_rate(rng.sample(tallies, len(tallies)))
    mirrored = intervals.pass_rate((valid - passes, valid) for passes, valid in tallies)
    assert mirrored.lower == MILLION - interval.upper
    assert mirrored.upper == MILLION - interval.lower


@given(TALLIES)
def test_an_interval_rests_on_the_exact_mean_and_spread(tallies):
    rates = [Fraction(passes, valid) for passes, valid in tallies]
    spread = statistics.pvariance(rates) * len(rates)
    attempts = sum(valid for _, valid in tallies)
    assert intervals.pass_rate(tallies) == intervals._wilson(len(rates), attempts, statistics.mean(rates), spread)


@given(st.lists(st.fractions(-1, 1, max_denominator=20), min_size=1))
def test_swapping_the_entrants_mirrors_a_paired_difference(differences):
    interval = intervals.paired_difference(differences)
    swapped = intervals.paired_difference([-difference for difference in differences])
    assert swapped.lower == -interval.upper
    assert swapped.upper == -interval.lower


@given(st.integers(0, 40), st.integers(1, 40))
def test_the_sign_test_agrees_with_scipy(wins, losses):
    expected = binomtest(wins, wins + losses).pvalue * MILLION
    assert intervals.sign_test(wins, losses) == pytest.approx(expected, abs=0.51)


@pytest.mark.parametrize("tasks", [10, 50])
@pytest.mark.parametrize(("alpha", "beta"), [(0.1, 0.1), (0.05, 0.5), (1, 1), (20, 5)])
def test_the_interval_covers_the_true_rate_in_simulation(tasks, alpha, beta):
    rng = random.Random(1)
    true_rate = Fraction(alpha / (alpha + beta)) * MILLION
    covered = 0
    for _ in range(500):
        chances = [rng.betavariate(alpha, beta) for _ in range(tasks)]
        interval = intervals.pass_rate((sum(rng.random() < chance for _ in range(6)), 6) for chance in chances)
        covered += interval.lower <= true_rate <= interval.upper
    assert covered / 500 >= 0.94
