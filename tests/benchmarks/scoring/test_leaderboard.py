import random
import statistics
from datetime import date, timedelta
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from benchmarks.scoring import intervals, leaderboard, ranking
from benchmarks.scoring.inputs import ScoredAttempt, ScoredEntrant, ScoredTask
from benchmarks.scoring.intervals import Interval

TALLIES = st.lists(st.integers(1, 20).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))), min_size=1)
FIRST_DAY = date(2026, 1, 1)


def figures(interval):
    return interval.score, interval.lower, interval.upper


def tasks(number):
    """One a day."""
    return [ScoredTask(ref=str(at), public_date=FIRST_DAY + timedelta(days=at)) for at in range(number)]


def entrant(name, passes, change=lambda number: {}, **fields):
    """`passes` of six on each task. `change` overrides fields of the numbered attempt."""
    attempts = [
        {
            "task": str(task),
            "arm": "ab"[slot % 2],
            "repetition": slot // 2 + 1,
            "microdollars": 100,
            "milliseconds": slot,
        }
        | {"outcome": "passed" if slot < passed else "failed"}
        for task, passed in enumerate(passes)
        for slot in range(6)
    ]
    made = [ScoredAttempt(**attempt | change(number)) for number, attempt in enumerate(attempts)]
    return ScoredEntrant(
        **{"id": name, "name": name, "setup": name, "run": 1, "run_finished": True} | fields, attempts=made
    )


def rows(*entrants):
    results = leaderboard.score(tasks(len(entrants[0].attempts) // 6), entrants)
    return {row.id: row for row in results.rows}


@pytest.mark.parametrize(
    ("tallies", "expected"),
    [
        (
            [(6, 6), (6, 6), (5, 6), (3, 6), (1, 5), (0, 6), (0, 6), (0, 4), (2, 6), (5, 5), (0, 0)],
            (486667, 220725, 759524),
        ),
        ([(6, 6)] * 30, (1000000, 858675, 1000000)),
        ([(0, 6)] * 50, (0, 0, 88879)),
        ([(3, 6)] * 10, (500000, 329939, 670061)),
        ([(6, 6)] * 15 + [(0, 6)] * 15, (500000, 316846, 683154)),
    ],
)
def test_the_interval_s_vectors(tallies, expected):
    assert figures(intervals.pass_rate(tallies)) == expected


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([6] * 20 + [0] * 10, [6] * 12 + [3] * 4 + [0] * 14, (200000, 36664, 338336)),
        ([6, 0, 3] * 10, [6, 0, 3] * 10, (0, -88007, 88007)),
        ([6] * 10, [0] * 10, (1000000, 506666, 1000000)),
    ],
)
def test_the_head_to_head_s_vectors(a, b, expected):
    [pair] = leaderboard.score(tasks(len(a)), [entrant("a", a), entrant("b", b)]).pairs
    assert (figures(pair.difference), pair.ahead) == (expected, "a" if expected[1] > 0 else None)


def test_ranks_count_those_wholly_above():
    spans = {"A": (60, 80), "B": (45, 65), "C": (30, 50), "D": (5, 25)}
    board = {name: Interval(score=low, lower=low, upper=high) for name, (low, high) in spans.items()}
    leads = ranking.separated_pairs(board)
    assert [ranking.rank(name, leads) for name in board] == [1, 1, 2, 4]
    assert [ranking.ties(name, board, leads) for name in board] == [("B",), ("A", "C"), ("B",), ()]


def test_tasks_buy_precision():
    assert [round(intervals.width_at_half(number) / 10_000) for number in (30, 50, 200)] == [32, 25, 12]


@given(TALLIES, st.randoms())
def test_an_interval_holds_its_score_ignores_order_and_mirrors(tallies, rng):
    interval = intervals.pass_rate(tallies)
    mirrored = intervals.pass_rate((valid - passes, valid) for passes, valid in tallies)
    assert 0 <= interval.lower <= interval.score <= interval.upper <= 10**6
    assert interval == intervals.pass_rate(rng.sample(tallies, len(tallies)))
    assert (mirrored.lower, mirrored.upper) == (10**6 - interval.upper, 10**6 - interval.lower)


@given(TALLIES)
def test_an_interval_rests_on_the_exact_mean_and_spread(tallies):
    rates = [Fraction(*tally) for tally in tallies]
    spread, attempts = statistics.pvariance(rates) * len(rates), sum(valid for _, valid in tallies)
    assert intervals.pass_rate(tallies) == intervals._wilson(len(rates), attempts, statistics.mean(rates), spread)


@given(st.lists(st.fractions(-1, 1, max_denominator=20), min_size=1))
def test_a_paired_difference_turns_round_with_its_sides(differences):
    one, other = (intervals.paired_difference([side * each for each in differences]) for side in (1, -1))
    assert (one.lower, one.upper) == (-other.upper, -other.lower)


@given(st.lists(st.lists(st.integers(0, 6), min_size=12, max_size=12), min_size=2, max_size=5))
def test_equal_ranks_overlap_and_a_clear_lead_ranks_better(field):
    board = list(rows(*(entrant(str(number), passes) for number, passes in enumerate(field))).values())
    assert [row.rank for row in board] == sorted(row.rank for row in board)
    for one in board:
        for other in board:
            assert one.headline.lower <= other.headline.upper or one.rank < other.rank


@given(st.integers(0, 40), st.integers(1, 40))
def test_the_sign_test_agrees_with_scipy_s(wins, losses):
    assert intervals.sign_test(wins, losses) == pytest.approx(binomtest(wins, wins + losses).pvalue * 1e6, abs=0.51)


@pytest.mark.parametrize("number", [10, 50])
@pytest.mark.parametrize(("alpha", "beta"), [(0.1, 0.1), (0.05, 0.5), (1, 1), (20, 5)])
def test_the_interval_covers_the_true_rate_in_simulation(number, alpha, beta):
    rng, truth, held = random.Random(1), Fraction(alpha / (alpha + beta)) * 10**6, 0
    for _ in range(500):
        chances = [rng.betavariate(alpha, beta) for _ in range(number)]
        interval = intervals.pass_rate((sum(rng.random() < chance for _ in range(6)), 6) for chance in chances)
        held += interval.lower <= truth <= interval.upper
    assert held / 500 >= 0.94


def test_errors_are_counted_and_left_out_of_the_rate():
    [row] = rows(entrant("a", [6], lambda number: {"outcome": "infra_error"} if number == 0 else {})).values()
    assert (row.counts.passed, row.counts.valid, row.counts.infra_errors, row.all_tasks.score) == (5, 5, 1, 10**6)


def test_with_no_valid_attempt_there_is_no_score():
    [row] = rows(entrant("a", [6], lambda number: {"outcome": "provider_error"})).values()
    assert (row.unranked, row.all_tasks, row.rank, row.cost_unavailable) == ("unmeasured", None, None, "none_passed")


def test_cost_and_time():
    board = rows(
        entrant("a", [3, 0]), entrant("b", [6, 6], lambda number: {"microdollars": None} if number == 0 else {})
    )
    assert (board["a"].microdollars_per_solve, board["a"].median_milliseconds) == (400, 3)
    assert (board["b"].microdollars_per_solve, board["b"].cost_unavailable) == (None, "price_unknown")


@pytest.mark.parametrize(
    ("change", "fields", "unranked"),
    [
        (lambda n: {"outcome": "infra_error"} if n % 20 == 0 else {}, {}, None),
        (lambda n: {"outcome": "infra_error"} if n % 20 == 0 or n == 1 else {}, {}, "attempts_lost"),
        (lambda n: {"outcome": "provider_error"} if n < 6 else {}, {}, "attempts_lost"),
        (lambda n: {"stopped": "spending"} if n < 12 else {}, {"limit_microdollars": 4}, None),
        (lambda n: {"stopped": "spending"} if n < 13 else {}, {"limit_microdollars": 4}, "spending_limit"),
        (lambda n: {"stopped": "spending"}, {"limit_microdollars": 5}, None),
        (lambda n: {}, {"is_control": True}, "control"),
        (lambda n: {}, {"run_finished": False}, "unfinished"),
        (lambda n: {}, {"irregularities": ["used web_search"]}, "irregular"),
        (lambda n: {}, {"unranked_by_owner": "A wrong setting."}, "by_owner"),
    ],
)
def test_who_is_shown_but_not_ranked(change, fields, unranked):
    row = rows(entrant("a", [6] * 20, change, **fields), entrant("rival", [0] * 20, limit_microdollars=5))["a"]
    assert (row.unranked, row.rank) == (unranked, None if unranked else 1)


def test_the_newest_finished_run_counts_and_the_others_are_disclosed():
    runs = [entrant("1", [6] * 4, setup="s"), entrant("2", [3] * 4, setup="s", run=2)]
    [row] = rows(*runs, entrant("3", [6] * 4, setup="s", run=3, run_finished=False)).values()
    assert (row.id, row.reruns, row.headline.score) == ("2", 1, 500000)
    assert [(run.id, run.finished, run.all_tasks.score) for run in row.other_runs] == [
        ("1", True, 10**6),
        ("3", False, 10**6),
    ]


@pytest.mark.parametrize("lost", [24, 23, 2])
def test_a_rerun_that_lost_too_many_attempts_displaces_no_whole_run(lost):
    broken = entrant("2", [0] * 4, lambda n: {"outcome": "provider_error"} if n < lost else {}, setup="s", run=2)
    [row] = rows(entrant("1", [3] * 4, setup="s"), broken).values()
    assert (row.id, row.rank, [run.counts.provider_errors for run in row.other_runs]) == ("1", 1, [lost])


def test_a_rival_that_was_never_measured_outspends_nobody():
    capped = entrant("a", [6] * 4, lambda n: {"stopped": "spending"}, limit_microdollars=1)
    assert rows(capped, entrant("b", [0] * 4, lambda n: {"outcome": "provider_error"}))["a"].rank == 1


def test_the_headline_is_on_the_tasks_that_are_fresh_for_every_comparable_entrant():
    # January's last day and 30 more is 2 March, the 61st task's day: exactly 30 are left.
    passes = [0] * 60 + [6] * 30
    cutoffs = {"old": "2025-06-01", "edge": "2026-01", "late": "2026-02-01", "unknown": None}
    results = leaderboard.score(tasks(90), [entrant(name, passes, cutoff=cutoff) for name, cutoff in cutoffs.items()])
    assert (results.fresh_since, results.headline_tasks) == (date(2026, 3, 2), 30)
    assert [
        (row.id, row.unranked, row.headline and row.headline.score, row.all_tasks.score) for row in results.rows
    ] == [
        ("edge", None, 10**6, 333333),
        ("old", None, 10**6, 333333),
        ("late", "cutoff_too_recent", None, 333333),
        ("unknown", "no_cutoff", None, 333333),
    ]


def test_when_nobody_is_comparable_everyone_is_ranked_on_all_tasks():
    results = leaderboard.score(tasks(40), [entrant("a", [6] * 40, cutoff="2026-06"), entrant("b", [0] * 40)])
    assert (results.fresh_since, results.headline_tasks, [row.rank for row in results.rows]) == (None, 40, [1, 2])


def test_calibration_warns_of_arms_that_differ_and_names_the_tasks_that_tell_nothing():
    lopsided = entrant("a", [6] * 8, lambda number: {"outcome": "failed"} if number % 2 else {})
    assert (rows(lopsided)["a"].arms.differ, rows(lopsided)["a"].arms.sign_test) == (True, 7813)
    field = [entrant("a", [6, 0, 6]), entrant("b", [6, 0, 2]), entrant("reference", [6, 6, 6], is_control=True)]
    results = leaderboard.score(tasks(3), field)
    assert (results.solved_by_all, results.solved_by_none) == (("0",), ("1",))
