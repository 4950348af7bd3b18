"""Among many equal entrants, no pair may part by chance more than 5% of the time."""

import random
from fractions import Fraction

import pytest
from scipy.stats import norm, t

from benchmarks.reports.figures import _conclusion
from benchmarks.scoring import intervals, leaderboard
from tests.benchmarks.scoring.test_leaderboard import entrant, tasks


def equal_entrants(rng, number, chances):
    """Returns entrants that all have the same chance of passing each task."""
    passes = [[sum(rng.random() < chance for _ in range(6)) for chance in chances] for _ in range(number)]
    return [entrant(f"e{at}", each) for at, each in enumerate(passes)]


def any_pair_parts(results):
    return any(pair.ahead for pair in results.pairs) or any(row.rank > 1 for row in results.rows)


@pytest.mark.parametrize(("comparisons", "z"), [(1, "1.96"), (3, "2.40"), (15, "2.94"), (190, "3.65"), (4950, "4.42")])
def test_the_critical_values(comparisons, z):
    assert intervals.bonferroni_z(comparisons) == Fraction(z)


def test_the_critical_value_is_close_to_student_s_t():
    assert intervals.critical_value(190, 50) == pytest.approx(t.isf(0.025 / 190, 51), abs=0.02)


def test_no_critical_value_is_near_enough_to_a_rounding_edge_for_floating_point_to_matter():
    for entrants in range(2, 201):
        comparisons = entrants * (entrants - 1) // 2
        hundredths = 100 * norm.isf(0.025 / comparisons)
        assert 1e-6 < 100 * intervals.bonferroni_z(comparisons) - hundredths < 1 - 1e-6


@pytest.mark.parametrize(
    ("number", "boards"),
    [(6, 100), pytest.param(6, 1000, marks=pytest.mark.slow), pytest.param(20, 400, marks=pytest.mark.slow)],
)
def test_equal_entrants_seldom_part(number, boards):
    rng = random.Random(1)
    fields = (equal_entrants(rng, number, [rng.random() for _ in range(30)]) for _ in range(boards))
    parted = sum(any_pair_parts(leaderboard.score(tasks(30), field)) for field in fields)
    assert parted <= 0.05 * boards


def test_a_gap_that_is_clear_between_two_entrants_may_be_chance_among_twenty():
    better = entrant("better", [6] * 20 + [0] * 10)
    worse = entrant("worse", [6] * 12 + [3] * 4 + [0] * 14)
    others = [entrant(f"other{at}", [3] * 30) for at in range(18)]

    def verdict(field, **options):
        pairs = leaderboard.score(tasks(30), field, **options).pairs
        return next(pair.ahead for pair in pairs if {pair.a, pair.b} == {"better", "worse"})

    assert verdict([better, worse]) == "better"
    assert verdict([better, worse, *others]) is None
    assert verdict([better, worse, *others], rules=1) == "better"


def test_intervals_that_only_just_part_among_many_entrants_are_a_tie():
    better = entrant("better", [5, 2] * 25)
    worse = entrant("worse", [0, 4] * 25)
    others = [entrant(f"other{at}", [3] * 50) for at in range(18)]
    results = leaderboard.score(tasks(50), [better, worse, *others])
    assert results.rows[0].headline.lower > results.rows[-1].headline.upper
    assert results.rows[-1].rank == 1
    assert "the gap could be chance" in _conclusion(results, {row.id: row.name for row in results.rows})


def test_the_warning_about_arms_allows_for_the_number_of_entrants():
    lopsided = entrant("a", [6] * 8, lambda number: {"outcome": "failed"} if number % 2 else {})
    others = [entrant(f"other{at}", [2] * 8) for at in range(9)]
    rows = {row.id: row for row in leaderboard.score(tasks(8), [lopsided, *others]).rows}
    assert not rows["a"].arms.differ
