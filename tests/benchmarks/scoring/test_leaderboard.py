"""Which entrants are ranked, on which tasks and in what order."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.scoring import contributions, leaderboard, ranking
from benchmarks.scoring.intervals import MILLION, Interval
from tests.benchmarks.scoring.factories import make_entrant, make_lopsided_entrant, make_tasks


def rows_by_id(*entrants):
    tasks = make_tasks(len(entrants[0].attempts) // 6)
    return {row.id: row for row in leaderboard.score(tasks, entrants).rows}


def passes_of_entrants(tasks):
    """Returns a strategy for two to five entrants' passes on that many tasks."""
    return st.lists(st.lists(st.integers(0, 6), min_size=tasks, max_size=tasks), min_size=2, max_size=5)


@pytest.mark.parametrize(
    ("a", "b", "difference", "ahead"),
    [
        ([6] * 20 + [0] * 10, [6] * 12 + [3] * 4 + [0] * 14, Interval(score=200000, lower=36664, upper=338336), "a"),
        ([6, 0, 3] * 10, [6, 0, 3] * 10, Interval(score=0, lower=-88007, upper=88007), None),
        ([6] * 10, [0] * 10, Interval(score=1000000, lower=506666, upper=1000000), "a"),
    ],
)
def test_the_head_to_head_matches_its_test_vectors(a, b, difference, ahead):
    [pair] = leaderboard.score(make_tasks(len(a)), [make_entrant("a", a), make_entrant("b", b)]).pairs
    assert pair.difference == difference
    assert pair.ahead == ahead


def test_a_rank_counts_the_intervals_that_lie_wholly_above():
    bounds = {"A": (60, 80), "B": (45, 65), "C": (30, 50), "D": (5, 25)}
    board = {name: Interval(score=lower, lower=lower, upper=upper) for name, (lower, upper) in bounds.items()}
    leads = ranking.separated_pairs(board)
    assert [ranking.rank(name, leads) for name in board] == [1, 1, 2, 4]
    assert [ranking.ties(name, board, leads) for name in board] == [("B",), ("A", "C"), ("B",), ()]


@given(passes_of_entrants(tasks=12))
def test_rows_are_in_rank_order_and_a_clear_lead_ranks_better(all_passes):
    entrants = [make_entrant(str(number), passes) for number, passes in enumerate(all_passes)]
    rows = list(rows_by_id(*entrants).values())
    assert [row.rank for row in rows] == sorted(row.rank for row in rows)
    for row in rows:
        for other in rows:
            if row.headline.lower > other.headline.upper:
                assert row.rank < other.rank


@given(passes_of_entrants(tasks=8))
def test_a_ranked_contribution_gets_the_rank_that_it_would_have_had_from_the_start(all_passes):
    tasks = make_tasks(8)
    entrants = [make_entrant(f"e{number}", passes) for number, passes in enumerate(all_passes)]
    *own, contributed = entrants
    contributed_rows = contributions.score(tasks, [contributed], None).rows
    merged = contributions.merge_results(leaderboard.score(tasks, own), contributed_rows, tasks, entrants)
    together = leaderboard.score(tasks, entrants)
    assert merged.rows == together.rows
    assert merged.pairs == together.pairs


def test_errors_are_counted_and_left_out_of_the_rate():
    row = rows_by_id(make_entrant("a", [6], lambda number: {"outcome": "infra_error"} if number == 0 else {}))["a"]
    assert row.counts.passed == 5
    assert row.counts.valid == 5
    assert row.counts.infra_errors == 1
    assert row.all_tasks.score == MILLION


def test_with_no_valid_attempt_there_is_no_score():
    row = rows_by_id(make_entrant("a", [6], lambda number: {"outcome": "provider_error"}))["a"]
    assert row.unranked == "unmeasured"
    assert row.all_tasks is None
    assert row.rank is None
    assert row.cost_unavailable == "none_passed"


def test_the_cost_per_solve_includes_the_failed_attempts_and_the_time_is_a_median():
    row = rows_by_id(make_entrant("a", [3, 0]))["a"]
    assert row.microdollars_per_solve == 400
    assert row.median_milliseconds == 3


def test_one_unknown_price_leaves_no_cost_per_solve():
    row = rows_by_id(make_entrant("a", [6, 6], lambda number: {"microdollars": None} if number == 0 else {}))["a"]
    assert row.microdollars_per_solve is None
    assert row.cost_unavailable == "price_unknown"


@pytest.mark.parametrize(
    ("override", "fields", "unranked"),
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
def test_an_entrant_is_ranked_unless_one_of_the_reasons_applies(override, fields, unranked):
    rival = make_entrant("rival", [0] * 20, limit_microdollars=5)
    row = rows_by_id(make_entrant("a", [6] * 20, override, **fields), rival)["a"]
    assert row.unranked == unranked
    assert row.rank == (None if unranked else 1)


def test_the_newest_finished_run_counts_and_the_others_are_disclosed():
    [row] = rows_by_id(
        make_entrant("1", [6] * 4, setup="s"),
        make_entrant("2", [3] * 4, setup="s", run=2),
        make_entrant("3", [6] * 4, setup="s", run=3, run_finished=False),
    ).values()
    assert row.id == "2"
    assert row.reruns == 1
    assert row.headline.score == 500000
    assert [run.id for run in row.other_runs] == ["1", "3"]
    assert [run.finished for run in row.other_runs] == [True, False]
    assert [run.all_tasks.score for run in row.other_runs] == [MILLION, MILLION]


@pytest.mark.parametrize("lost", [24, 23, 2])
def test_a_rerun_that_lost_too_many_attempts_displaces_no_complete_run(lost):
    rerun = make_entrant("2", [0] * 4, lambda n: {"outcome": "provider_error"} if n < lost else {}, setup="s", run=2)
    [row] = rows_by_id(make_entrant("1", [3] * 4, setup="s"), rerun).values()
    assert row.id == "1"
    assert row.rank == 1
    assert [run.counts.provider_errors for run in row.other_runs] == [lost]


def test_a_rival_that_was_never_measured_outspends_nobody():
    limited = make_entrant("a", [6] * 4, lambda n: {"stopped": "spending"}, limit_microdollars=1)
    unmeasured = make_entrant("b", [0] * 4, lambda n: {"outcome": "provider_error"})
    assert rows_by_id(limited, unmeasured)["a"].rank == 1


def test_the_headline_is_on_the_tasks_that_are_fresh_for_every_comparable_entrant():
    # January's last day and 30 more is 2 March, the 61st task's day: exactly 30 are left.
    passes = [0] * 60 + [6] * 30
    cutoffs = {"old": "2025-06-01", "edge": "2026-01", "late": "2026-02-01", "unknown": None}
    entrants = [make_entrant(name, passes, cutoff=cutoff) for name, cutoff in cutoffs.items()]
    results = leaderboard.score(make_tasks(90), entrants)
    assert results.fresh_since == date(2026, 3, 2)
    assert results.headline_tasks == 30
    assert [row.id for row in results.rows] == ["edge", "old", "late", "unknown"]
    assert [row.unranked for row in results.rows] == [None, None, "cutoff_too_recent", "no_cutoff"]
    assert [row.headline and row.headline.score for row in results.rows] == [MILLION, MILLION, None, None]
    assert {row.all_tasks.score for row in results.rows} == {333333}


def test_when_nobody_is_comparable_everyone_is_ranked_on_all_tasks():
    entrants = [make_entrant("a", [6] * 40, cutoff="2026-06"), make_entrant("b", [0] * 40)]
    results = leaderboard.score(make_tasks(40), entrants)
    assert results.fresh_since is None
    assert results.headline_tasks == 40
    assert [row.rank for row in results.rows] == [1, 2]


def test_arms_that_differ_by_more_than_chance_are_flagged():
    arms = rows_by_id(make_lopsided_entrant())["a"].arms
    assert arms.differ
    assert arms.sign_test == 7813


def test_the_tasks_that_every_agent_or_none_solves_are_named():
    control = make_entrant("reference", [6, 6, 6], is_control=True)
    results = leaderboard.score(make_tasks(3), [make_entrant("a", [6, 0, 6]), make_entrant("b", [6, 0, 2]), control])
    assert results.solved_by_all == ("0",)
    assert results.solved_by_none == ("1",)
