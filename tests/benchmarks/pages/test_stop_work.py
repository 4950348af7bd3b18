"""Each kind of long work can be stopped."""

import pytest

from benchmarks.lifecycle import steps, stop
from benchmarks.runs.launch import launcher, pilots
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.versions import freezer
from benchmarks.tasks import audits
from benchmarks.tasks.models import Task, Validation
from benchmarks.tasks.preparation import preparation_actions
from benchmarks.tasks.specs import spec_actions
from benchmarks.tasks.validation import validation_actions
from fullbench.credits import ledger
from fullbench.errors import Refusal
from fullbench.workspaces import provider_keys
from mining import sources

ORDER = Order(["codex:gpt-5.5"])


def start_mining(member, world):
    sources.queue_mining(member, world.benchmark.source)


def start_drafting(member, world):
    Task.objects.update(spec=None)
    spec_actions.draft_specs(member, world.benchmark)


def start_preparing(member, world):
    Task.objects.update(validation=None)
    preparation_actions.prepare_tasks(member, world.benchmark)


def start_validating(member, world):
    Task.objects.filter(validation__state="done").update(validation=None)
    validation_actions.validate_tasks(member, world.benchmark)


def start_auditing(member, world):
    Validation.objects.update(evidence=None, blueprint_digest="0" * 64)
    audits.audit_tasks(member, world.benchmark)


def start_freezing(member, world):
    Task.objects.filter(spec__approved_at=None).update(exclusion="Not wanted.", excluded_at="2026-01-01T00:00Z")
    freezer.freeze_version(member, world.benchmark)


def start_piloting(member, world):
    pilots.start_pilot(member, world.version, ORDER)


def start_running(member, world):
    launcher.start_run(member, world.version, ORDER)


STARTERS = {
    "mining": start_mining,
    "drafting": start_drafting,
    "preparing": start_preparing,
    "validating": start_validating,
    "auditing": start_auditing,
    "freezing": start_freezing,
    "piloting": start_piloting,
    "running": start_running,
}


@pytest.mark.parametrize("kind", [str(kind) for kind in stop.KINDS])
def test_each_kind_of_work_stops_gives_its_credits_back_and_can_start_again(world, people, browse, settings, kind):
    settings.VALIDATION_CREDITS = settings.ATTEMPT_CREDITS = 1
    owner = people.primary_owner
    provider_keys.add_key(owner, "openai", "made-up-key-0123456789")
    balance = ledger.balance(owner.workspace)
    client = browse("primary_owner")
    url = world.urls["stop-work"]

    STARTERS[kind](owner, world)
    jobs = stop.work_in_progress(world.benchmark)
    assert list(jobs) == [kind]
    assert f'name="work" value="{kind}"' in client.get(url).text

    assert f"Stopped {jobs[kind]} " in client.post(url, {"do": "stop", "work": kind}, follow=True).text
    assert stop.work_in_progress(world.benchmark) == {}
    assert ledger.balance(owner.workspace) == balance
    assert "working" not in [step.state for step in steps.all_steps(world.benchmark)]

    STARTERS[kind](owner, world)
    assert stop.work_in_progress(world.benchmark) == jobs


def test_a_working_step_links_to_the_stop_page_and_an_owner_cannot_stop_a_validation(world, people, browse):
    start_validating(people.primary_owner, world)
    assert world.urls["stop-work"] in browse("owner").get(world.urls["tasks"]).text
    with pytest.raises(Refusal, match="role of primary owner"):
        stop.stop_work(people.owner, world.benchmark, ["validating"])


@pytest.mark.integration
def test_the_command_line_also_stops_renames_and_deletes(at):
    cli = at("validated")
    cli.sql("UPDATE mining_miningrun SET state = 'queued'")
    assert "--work mining" in cli.refusal("cancel", "calc")["next"]
    assert cli.json("cancel", "calc", "--work", "all")["stopped"] == {"mining": 1}
    assert cli.json("rename", "calc", "Other")["name"] == "other"
    cli.json("delete", "other", "--yes")
    assert cli.sql("SELECT count(*) FROM benchmarks_benchmark") == [(0,)]
