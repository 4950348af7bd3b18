"""The state of a benchmark's steps, away from the usual path."""

import itertools

import pytest
from django.db import connection

from benchmarks.lifecycle import steps
from benchmarks.runs.costs import budgets
from benchmarks.tasks.models import Task
from mining.models import Source
from tests.support import worlds


def test_an_agent_is_told_that_the_operator_must_build_a_missing_image(people, mirrors, call):
    world = worlds.build(people.primary_owner, mirrors, commits=4)
    world.benchmark.source.recipe = "linux-kernel-kunit"
    world.benchmark.source.save()
    Task.objects.update(validation=None)
    step = call("get_public_benchmark", who="member", benchmark_id=world.benchmark.pk)["next_step"]
    assert step["step"] == "Validate"
    assert step["tool"] is None
    assert step["arguments"] == {}
    assert "fullbench image linux-kernel-kunit" in step["advice"]


def test_mining_that_ends_while_its_step_is_read_is_not_asked_for_again(people, mirrors):
    benchmark = worlds.build(people.primary_owner, mirrors, commits=4).benchmark
    benchmark.source.runs.create(state="done")
    Source.objects.update(has_more=True)
    benchmark.source.refresh_from_db()
    assert steps.mine_step(benchmark).state == "waiting"
    Source.objects.update(has_more=False)
    assert steps.mine_step(benchmark).state == "working"
    benchmark.source.refresh_from_db()
    assert steps.mine_step(benchmark).state == "done"


def test_an_evaluation_that_ends_between_any_two_queries_of_its_step_is_not_asked_for_again(people, mirrors):
    world = worlds.add_evaluation(people.primary_owner, mirrors)
    attempts = world.run.attempts()

    def state_if_it_ends_before(query_number):
        query_numbers = itertools.count()

        def end_the_run(execute, *arguments):
            if next(query_numbers) == query_number:
                attempts.update(state="done", outcome="passed")
            return execute(*arguments)

        attempts.update(state="running", outcome="")
        with connection.execute_wrapper(end_the_run):
            return steps.evaluate_step(world.benchmark).state

    assert {state_if_it_ends_before(number) for number in range(20)} == {"done", "working"}


@pytest.mark.parametrize(
    ("attempts", "state", "summary"),
    [
        ({"state": "queued"}, "working", "0 of 24 attempts graded"),
        ({"state": "cancelled"}, "waiting", "0 of 24 attempts graded; cancelled"),
        ({"state": "failed", "outcome": "infra_error"}, "failed", "0 of 24 attempts graded; the rest were lost"),
        ({"state": "done", "outcome": "failed"}, "done", "24 of 24 attempts graded"),
    ],
)
def test_the_run_step_follows_the_state_of_the_run(world, attempts, state, summary):
    world.run.attempts().update(**{"outcome": ""} | attempts)
    step = steps.run_step(world.benchmark, world.version)
    assert step.state == state
    assert step.summary == summary


def test_a_run_that_has_spent_its_budget_is_resumed_with_more(world):
    world.run.attempts().update(state="paused", outcome="", error=budgets.BUDGET_SPENT)
    step = steps.run_step(world.benchmark, world.version)
    assert step.command == f"fullbench run calc --entrant {' '.join(worlds.ENTRANTS)} --budget MORE_USD"
