"""Tools answer, and do not fail, away from the usual path."""

import itertools

from django.db import connection

from benchmarks.lifecycle import steps
from benchmarks.runs.models import Try
from benchmarks.tasks.models import Task
from benchmarks.tools import mining, runs
from fullbench.workspaces import api_tokens
from mining.models import Source
from tests.support import worlds


def caller(member):
    return api_tokens.Caller(member, tuple(api_tokens.SCOPES))


def test_an_agent_is_told_that_the_operator_must_build_a_missing_image(people, mirrors):
    world = worlds.build(people.primary_owner, mirrors, commits=4)
    world.benchmark.source.recipe = "linux-kernel-kunit"
    world.benchmark.source.save()
    Task.objects.update(validation=None)
    step = mining.get_public_benchmark(caller(people.member), world.benchmark.pk).next_step
    assert (step.step, step.tool, step.arguments) == ("Validate", None, {})
    assert "fullbench image linux-kernel-kunit" in step.advice


def test_cancelling_every_open_run_answers_when_one_is_an_evaluations(people, mirrors):
    world = worlds.add_evaluation(people.primary_owner, mirrors)
    world.run.attempts().update(state="queued", outcome="")
    facts = runs.cancel_public_benchmark_run(caller(people.primary_owner), world.benchmark.pk)
    assert facts.state == "cancelled"
    assert facts.url.endswith(world.urls["evaluation-run"])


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

    def state_if_it_ends_before(query):
        numbers = itertools.count()

        def ending(execute, *arguments):
            if next(numbers) == query:
                attempts.update(state="done", outcome="passed")
            return execute(*arguments)

        attempts.update(state="running", outcome="")
        with connection.execute_wrapper(ending):
            return steps.evaluate_step(world.benchmark).state

    assert set(map(state_if_it_ends_before, range(20))) == {"done", "working"}


def test_a_try_whose_price_is_missing_has_no_cost():
    assert [Try(microdollars=7, traffic={"is_priced": known}).cost for known in (True, False)] == [7, None]
