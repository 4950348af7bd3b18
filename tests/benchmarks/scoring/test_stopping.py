"""The stopping rule, the predicted power, and paired changes in cost."""

import random
from fractions import Fraction

import pytest

from benchmarks.scoring import intervals, power, ratios, stopping
from benchmarks.scoring.stopping import CellResult, Rule


def matrix(rates, tasks=100, attempts=3, seed=0):
    """Returns the cells of setups that pass at these rates, and their rule."""
    chance = random.Random(seed)
    ends = stopping.stage_ends(tasks, attempts)
    cells = [
        CellResult(setup, str(place % tasks), sum(end <= place for end in ends), chance.random() < rate)
        for place in range(tasks * attempts)
        for setup, rate in rates.items()
    ]
    return cells, Rule(stages=len(ends))


@pytest.mark.parametrize(
    ("tasks", "attempts", "ends"),
    [(200, 3, [50, 100, 150, 200, 300, 400, 600]), (12, 1, [9, 12]), (7, 5, [35]), (8, 1, [8]), (8, 2, [8, 12, 16])],
)
def test_looks_come_at_fixed_points_and_never_on_too_few_tasks(tasks, attempts, ends):
    assert stopping.stage_ends(tasks, attempts) == ends


def test_a_setup_that_is_far_behind_is_dropped_and_the_others_go_on():
    decision = stopping.decide(*matrix({"a": 0.9, "b": 0.9, "c": 0.05}))
    assert decision.dropped == {"c": 0}
    assert decision.needs("a", 1)
    assert not decision.needs("c", 1)


def test_it_stops_when_one_is_best_and_a_control_stops_with_it():
    decision = stopping.decide(*matrix({"a": 1, "b": 0}))
    assert decision.stopped_after == 0
    assert not decision.needs("reference", 1)


def test_it_stops_when_all_are_within_the_margin():
    cells, rule = matrix({"a": 1, "b": 1}, tasks=200)
    decision = stopping.decide(cells, rule)
    assert (decision.dropped, decision.stopped_after) == ({}, 1)
    assert stopping.decide(cells, rule.model_copy(update={"margin": 10_000})).stopped_after is None


def test_no_early_look_is_taken_while_a_cell_has_no_verdict():
    cells, rule = matrix({"a": 1, "b": 0})
    decision = stopping.decide([cells[0]._replace(passed=None), *cells[1:]], rule)
    assert decision.dropped == {"b": rule.stages - 1}


@pytest.mark.parametrize("seed", range(20))
def test_the_decision_depends_on_neither_the_order_nor_the_cells_that_it_does_not_need(seed):
    cells, rule = matrix({"a": 0.7, "b": 0.55, "c": 0.4}, tasks=40, seed=seed)
    decision = stopping.decide(cells, rule)
    needed = [cell for cell in cells if decision.needs(cell.setup, cell.stage)]
    random.Random(seed).shuffle(needed)
    assert stopping.decide(needed, rule) == decision


@pytest.mark.parametrize(("tasks", "attempts"), [(12, 3), (30, 10)])
def test_equal_setups_seldom_yield_a_winner(tasks, attempts):
    found = sum(
        bool(stopping.decide(*matrix({"a": 0.5, "b": 0.5}, tasks, attempts, seed)).dropped) for seed in range(400)
    )
    assert found <= 20


def test_with_one_stage_the_comparison_is_the_leaderboard_s():
    cells = [cell._replace(stage=0) for cell in matrix({"a": 0.7, "b": 0.4}, tasks=30, attempts=1)[0]]
    differences = [Fraction(a.passed - b.passed) for a, b in zip(cells[::2], cells[1::2], strict=True)]
    found = stopping.decide(cells, Rule()).pairs["a", "b"].difference
    assert found.as_json() == pytest.approx(intervals.paired_difference(differences).as_json(), abs=20)


def test_more_tasks_help_more_than_more_attempts():
    gaps = [power.detectable_difference(*sizes) for sizes in ((200, 3), (200, 6), (400, 3))]
    assert [round(gap / 1e4) for gap in gaps] == [8, 7, 6]
    assert power.tasks_to_detect(gaps[0], 3) == pytest.approx(200, abs=1)


def test_a_change_in_cost_is_paired_by_task():
    dear = {"1": 100, "2": 1000, "3": 10_000, "4": 500}
    change = ratios.paired_change({task: cost * 0.62 for task, cost in dear.items()}, dear)
    assert (change.lower, change.score, change.upper) == (-380_000,) * 3
    assert ratios.paired_change({"1": 1}, {"1": 2}) is None
    assert ratios.paired_change(dear, dict.fromkeys(dear, 0)) is None
