"""Stopping each kind of long work, and renaming or deleting a public benchmark."""

import pytest

from benchmarks.lifecycle import delete, steps, stop
from benchmarks.models import Benchmark
from benchmarks.runs.launch import launcher, pilots
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Run
from benchmarks.runs.versions import freezer
from benchmarks.tasks.models import Task
from benchmarks.tasks.preparation import preparation_actions
from benchmarks.tasks.specs import draft_costs, spec_actions
from benchmarks.tasks.validation import validation_actions
from fullbench.credits import ledger
from fullbench.errors import Refusal
from fullbench.workspaces import provider_keys
from mining import sources

ORDER = Order(["codex:gpt-5.5"])


def mine(member, world):
    sources.queue_mining(member, world.benchmark.source)


def draft(member, world):
    Task.objects.update(spec=None)
    spec_actions.draft_specs(member, world.benchmark)


def prepare(member, world):
    Task.objects.update(validation=None)
    preparation_actions.prepare_tasks(member, world.benchmark)


def validate(member, world):
    Task.objects.filter(validation__state="done").update(validation=None)
    validation_actions.validate_tasks(member, world.benchmark)


def freeze(member, world):
    Task.objects.filter(spec__approved_at=None).update(exclusion="Not wanted.", excluded_at="2026-01-01T00:00Z")
    freezer.freeze_version(member, world.benchmark)


def pilot(member, world):
    pilots.start_pilot(member, world.version, ORDER)


def run(member, world):
    launcher.start_run(member, world.version, ORDER)


STARTS = dict(zip(stop.KINDS, [mine, draft, prepare, validate, freeze, pilot, run], strict=True))


@pytest.mark.parametrize("kind", STARTS)
def test_each_kind_of_work_stops_gives_its_credits_back_and_can_start_again(world, people, browse, settings, kind):
    settings.VALIDATION_CREDITS = settings.ATTEMPT_CREDITS = 1
    owner, client, url = people.primary_owner, browse("primary_owner"), world.urls["stop-work"]
    provider_keys.add_key(owner, "openai", "made-up-key-0123456789")
    balance = ledger.balance(owner.workspace)
    STARTS[kind](owner, world)
    jobs = stop.work_in_progress(world.benchmark)
    assert list(jobs) == [kind]
    assert f'name="work" value="{kind}"' in client.get(url).text

    assert f"Stopped {jobs[kind]} " in client.post(url, {"do": "stop", "work": kind}, follow=True).text
    assert stop.work_in_progress(world.benchmark) == {}
    assert ledger.balance(owner.workspace) == balance
    assert "working" not in [step.state for step in steps.all_steps(world.benchmark)]

    STARTS[kind](owner, world)
    assert stop.work_in_progress(world.benchmark) == jobs


def test_the_stepper_leads_to_stopping_and_an_owner_cannot_stop_a_validation(world, people, browse):
    validate(people.primary_owner, world)
    assert world.urls["stop-work"] in browse("owner").get(world.urls["tasks"]).text
    with pytest.raises(Refusal, match="role of primary owner"):
        stop.stop_work(people.owner, world.benchmark, ["validating"])


def test_a_public_benchmark_is_renamed_and_is_deleted_only_while_it_has_no_runs(world, browse):
    client, url = browse("primary_owner"), world.urls["benchmark"]
    assert "cannot be a benchmark" in client.post(url, {"do": "rename", "name": "two words"}).text
    client.post(url, {"do": "rename", "name": "Other"})
    assert "must stay disclosed" in client.post(url, {"do": "erase", "name": "other"}).text
    Run.objects.all().delete()
    client.post(url, {"do": "erase", "name": "other"})
    assert not Benchmark.objects.exists()


def test_deleting_a_benchmark_frees_none_of_the_operator_s_budget_for_drafting(world, people):
    world.task.drafts.create(state="done", operator_microdollars=70)
    Run.objects.all().delete()
    delete.delete_benchmark(people.primary_owner, world.benchmark)
    assert draft_costs._operator_spending() == 70


def test_stopping_renaming_and_deleting_at_the_command_line(at):
    cli = at("validated")
    cli.sql("UPDATE mining_miningrun SET state = 'queued'")
    assert "--work mining" in cli.refusal("cancel", "calc")["next"]
    assert cli.json("cancel", "calc", "--work", "all")["stopped"] == {"mining": 1}
    assert cli.json("rename", "calc", "Other")["name"] == "other"
    cli.json("delete", "other", "--yes")
    assert cli.sql("SELECT count(*) FROM benchmarks_benchmark") == [(0,)]
