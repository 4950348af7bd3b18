"""An agent spends, approves and overwrites only what it has seen and confirmed, and is led to its next step."""

import json

import pytest
from django.utils import timezone

from benchmarks.runs.models import Run
from benchmarks.tasks.models import Draft, Task, Validation
from benchmarks.tasks.specs import spec_actions
from fullbench.credits import ledger
from tests.support import worlds

pytestmark = pytest.mark.integration

KEY = "sk-ant-made-up-0123456789abcdef"


def error_code(result):
    return result.get("error", {}).get("code")


def test_a_stored_key_is_in_no_result(call):
    assert KEY not in json.dumps(call("add_provider_key", provider="anthropic", key=KEY))
    assert KEY not in json.dumps(call("get_workspace"))


def test_a_run_needs_its_own_estimate_and_one_idempotency_key_starts_one_run(world, call):
    call("add_provider_key", provider="anthropic", key=KEY)
    order = {"benchmark_id": world.benchmark.pk, "entrants": ["claude-code:claude-opus-5-5"], "budget_usd": 25}
    estimate = call("estimate_public_benchmark_run", **order)
    assert "The most that its attempts can cost: $25.00" in estimate["in_words"]

    def start(**changes):
        confirmation = {"confirmed_estimate": estimate["confirmed_estimate"], "idempotency_key": "first"}
        return call("start_public_benchmark_run", **order | confirmation | changes)

    assert error_code(start(budget_usd="$2,500")) == "estimate_changed"
    assert error_code(start(confirmed_estimate=" ")) == "bad_argument"
    started = start()
    assert started["run"] == 2
    assert started["state"] == "running"

    assert call("cancel_public_benchmark_run", benchmark_id=world.benchmark.pk)["state"] == "cancelled"
    assert start() == started
    assert error_code(start(repetitions=4)) == "idempotency_conflict"
    assert Run.objects.count() == 2
    assert Run.objects.last().attempts().unfinished().count() == 0


def test_an_estimate_holds_only_for_its_own_version(world, people, mirrors, call):
    twin = worlds.build(people.primary_owner, mirrors, "twin")
    first = call("estimate_public_benchmark_run", benchmark_id=world.benchmark.pk, entrants=["nothing"])
    second = call("estimate_public_benchmark_run", benchmark_id=twin.benchmark.pk, entrants=["nothing"])
    assert first["confirmed_estimate"] != second["confirmed_estimate"]


def test_drafting_and_validating_spend_only_what_was_confirmed(world, call, settings, admin_user):
    benchmark = {"benchmark_id": world.benchmark.pk}
    Task.objects.filter(pk=world.task.pk).update(spec=None, validation=None)
    call("add_provider_key", provider="anthropic", key=KEY)
    settings.VALIDATION_CREDITS = 31
    for work, tool, jobs in (("draft", "infer_public_task_spec", Draft), ("validate", "validate_task", Validation)):
        assert error_code(call(tool, **benchmark)) == "confirmation_required"
        assert error_code(call(tool, **benchmark, confirmed_estimate="Yes", idempotency_key=work)) == "estimate_changed"
        assert not jobs.objects.unfinished().exists()

        estimate = call("estimate_task_work", **benchmark, work=work)
        confirmed = {**benchmark, "confirmed_estimate": estimate["confirmed_estimate"], "idempotency_key": work}
        if work == "validate":
            error = call(tool, **confirmed)["error"]
            assert error["code"] == "insufficient_credits"
            assert error["url"].endswith(world.urls["billing"])
            ledger.grant(admin_user, world.benchmark.workspace, 10, "A test")
        assert call(tool, **confirmed)["next_step"]["wait_seconds"]
        assert jobs.objects.unfinished().count() == 1
    assert call("get_credits")["balance"] == 3
    assert error_code(call("prepare_tasks", **benchmark, commands={"test": "true"})) == "commands_refused"


def test_an_agent_does_not_overwrite_or_approve_a_spec_that_it_has_not_read(world, people, call):
    by_a_person = spec_actions.edit_spec(people.owner, world.task, "The value should be what a person wrote here.")
    benchmark = {"benchmark_id": world.benchmark.pk}
    edit = {**benchmark, "sha": world.task.commit.sha[:8], "text": "It should count the letters."}
    assert error_code(call("edit_task_spec", **edit)) == "spec_changed"
    assert call("edit_task_spec", **edit, based_on=by_a_person.pk)["state"] == "clean"
    assert error_code(call("approve_task_specs", **benchmark, spec_ids=[by_a_person.pk])) == "spec_changed"


def test_cancelling_stops_every_open_run_and_the_next_step_resumes_one(world, call):
    benchmark = {"benchmark_id": world.benchmark.pk}
    outside_the_version = world.benchmark.tasks.exclude(pk__in=world.version.tasks.values("task"))
    outside_the_version.update(exclusion="No.", excluded_at=timezone.now())
    world.run.delete()
    call("add_provider_key", provider=" Anthropic", key=KEY)
    # A model may send a list as its one item, or as JSON text.
    for entrants in ("claude-code:claude-haiku-5-5", '["claude-code:claude-opus-5-5"]'):
        order = benchmark | {"entrants": entrants, "limit_usd": 2, "budget_usd": 5}
        estimate = call("estimate_public_benchmark_run", **order)
        pilot = order | {"confirmed_estimate": estimate["pilot"]["confirmed_estimate"], "idempotency_key": entrants}
        assert error_code(call("start_public_benchmark_run", **pilot)) == "estimate_changed"
        call("start_public_benchmark_run", **pilot | {"confirmed_estimate": estimate["confirmed_estimate"]})
    started_pilot = call("start_public_benchmark_pilot", **pilot | {"idempotency_key": "p"})
    assert "The pilot has 2 attempts" in started_pilot["message"]

    call("cancel_public_benchmark_run", **benchmark)
    assert not any(run.attempts().open().exists() for run in Run.objects.all())
    step = call("get_public_benchmark", **benchmark)["next_step"]
    estimate = call(step["tool"], **step["arguments"])["estimate"]
    assert estimate["resumes"] == 2
    assert estimate["budget_microdollars"] == 5_000_000


def test_with_too_few_tasks_the_next_step_is_left_to_the_person(world, call):
    world.benchmark.versions.all().delete()
    world.benchmark.tasks.exclude(pk=world.task.pk).update(exclusion="No.", excluded_at=timezone.now())
    assert call("get_public_benchmark", benchmark_id=world.benchmark.pk)["next_step"]["tool"] is None
