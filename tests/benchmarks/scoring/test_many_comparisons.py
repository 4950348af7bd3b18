"""Among many equal entrants, chance may separate any pair on at most 5% of leaderboards."""

import random
from fractions import Fraction

import pytest
from scipy.stats import norm, t

from benchmarks.reports.conclusions import leaderboard_conclusion
from benchmarks.scoring import intervals, leaderboard
from tests.benchmarks.scoring.factories import make_entrant, make_lopsided_entrant, make_tasks


def equal_entrants(rng, count, chances):
    """Returns entrants that all have the same chance of passing each task."""
    all_passes = [[sum(rng.random() < chance for _ in range(6)) for chance in chances] for _ in range(count)]
    return [make_entrant(f"e{number}", passes) for number, passes in enumerate(all_passes)]


def identical_entrants(count, passes):
    return [make_entrant(f"other{number}", passes) for number in range(count)]


def separates_any_pair(results):
    return any(pair.ahead for pair in results.pairs) or any(row.rank > 1 for row in results.rows)


@pytest.mark.parametrize(("comparisons", "z"), [(1, "1.96"), (3, "2.40"), (15, "2.94"), (190, "3.65"), (4950, "4.42")])
def test_the_critical_value_grows_with_the_number_of_comparisons(comparisons, z):
    assert intervals.bonferroni_z(comparisons) == Fraction(z)


def test_the_critical_value_is_close_to_that_of_the_t_distribution():
    assert intervals.critical_value(190, 50) == pytest.approx(t.isf(0.025 / 190, 51), abs=0.02)


def test_no_critical_value_is_near_enough_to_a_rounding_edge_for_floating_point_to_matter():
    for entrants in range(2, 201):
        comparisons = entrants * (entrants - 1) // 2
        hundredths = 100 * norm.isf(0.025 / comparisons)
        assert 1e-6 < 100 * intervals.bonferroni_z(comparisons) - hundredths < 1 - 1e-6


@pytest.mark.integration
@pytest.mark.parametrize(
    ("entrants", "boards"),
    [(6, 100), pytest.param(6, 1000, marks=pytest.mark.slow), pytest.param(20, 400, marks=pytest.mark.slow)],
)
def test_equal_entrants_are_seldom_separated(entrants, boards):
    rng = random.Random(1)
    separated = 0
    for _ in range(boards):
        chances = [rng.random() for _ in range(30)]
        separated += separates_any_pair(leaderboard.score(make_tasks(30), equal_entrants(rng, entrants, chances)))
    assert separated <= 0.05 * boards


def test_a_gap_that_is_clear_between_two_entrants_may_be_chance_among_twenty():
    better = make_entrant("better", [6] * 20 + [0] * 10)
    worse = make_entrant("worse", [6] * 12 + [3] * 4 + [0] * 14)
    others = identical_entrants(18, [3] * 30)

    def ahead(entrants, **options):
        pairs = leaderboard.score(make_tasks(30), entrants, **options).pairs
        return next(pair.ahead for pair in pairs if {pair.a, pair.b} == {"better", "worse"})

    assert ahead([better, worse]) == "better"
    assert ahead([better, worse, *others]) is None
    assert ahead([better, worse, *others], rules=1) == "better"


def test_intervals_that_only_just_separate_among_many_entrants_are_a_tie():
    better = make_entrant("better", [5, 2] * 25)
    worse = make_entrant("worse", [0, 4] * 25)
    results = leaderboard.score(make_tasks(50), [better, worse, *identical_entrants(18, [3] * 50)])
    assert results.rows[0].headline.lower > results.rows[-1].headline.upper
    assert results.rows[-1].rank == 1
    assert "the gap could be chance" in leaderboard_conclusion(results, {row.id: row.name for row in results.rows})


def test_the_warning_about_arms_allows_for_the_number_of_entrants():
    results = leaderboard.score(make_tasks(8), [make_lopsided_entrant(), *identical_entrants(9, [2] * 8)])
    [lopsided] = [row for row in results.rows if row.id == "a"]
    assert not lopsided.arms.differ
