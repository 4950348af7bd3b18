"""Drafting with a model is counted, and pauses at its budget."""

import pytest

from benchmarks import steps
from benchmarks.tasks import drafting, drafting_costs, specs
from benchmarks.tasks.models import Draft, Task
from benchmarks.tasks.states import Census
from benchmarks.terminal import tasks
from fullbench.cli.terminal import Terminal
from fullbench.jobs.kinds import Paused
from fullbench.refusal import Fault, Refusal
from fullbench.workspaces import keys
from sandboxes.scripted import provider as scripted
from tests.support import worlds


@pytest.fixture
def world(people, mirrors, settings, tmp_path):
    """A benchmark with one task to draft, and the provider that would draft it."""
    settings.DATA_DIR = tmp_path
    world = worlds.build(people.primary_owner, mirrors)
    Task.objects.filter(pk=world.task.pk).update(spec=None)
    keys.add_key(people.primary_owner, "openai", scripted.KEY)
    world.most = drafting.drafter_for(world.benchmark.source).most_microdollars()
    with scripted.serving([]) as world.provider:
        settings.PROVIDER_URLS = settings.PROVIDER_URLS | {"openai": world.provider.origin}
        yield world


def test_a_draft_is_counted_at_its_real_cost_and_its_step_says_so(world, people):
    specs.work(specs.draft_specs(people.owner, world.benchmark, may_spend=True).get())()
    assert 0 < drafting_costs.spent(world.benchmark) < world.most
    assert "drafting has cost $" in steps.specs(world.benchmark, Census(world.benchmark)).summary


def test_a_request_that_the_provider_refuses_costs_nothing(world, people):
    world.provider.mishap = lambda request, turn: 500
    with pytest.raises(Fault):
        specs.work(specs.draft_specs(people.owner, world.benchmark, may_spend=True).get())
    assert drafting_costs.spent(world.benchmark) == 0


def test_drafting_pauses_at_its_budget_and_goes_on_when_it_is_confirmed_again(world, people):
    drafts = specs.draft_specs(people.owner, world.benchmark, may_spend=True, budget=world.most)
    drafts.update(microdollars=1)
    with pytest.raises(Paused):
        specs.work(drafts.get())
    assert world.provider.requests == []
    assert drafts.get().state == "paused"
    again = specs.draft_specs(people.owner, world.benchmark, may_spend=True, budget=world.most).get()
    specs.work(again)()
    assert Task.objects.get(pk=world.task.pk).spec.origin == "model"


def test_a_free_demonstration_drafts_without_the_stored_key(world, people, monkeypatch):
    monkeypatch.setattr(tasks, "wait", lambda terminal, label, jobs: specs.work(jobs.get())())
    tasks.draft(Terminal(as_json=True), people.owner, world.benchmark, confirmed=True, may_spend=False)
    assert Task.objects.get(pk=world.task.pk).spec.origin == "commit_message"
    assert world.provider.requests == []


def test_a_budget_with_no_room_for_one_draft_is_refused(world):
    with pytest.raises(Refusal, match="no room for one draft"):
        drafting_costs.estimate(world.benchmark, budget=world.most - 1)


def test_past_the_operator_s_monthly_budget_specs_are_drafted_without_a_model(world, people, settings):
    settings.DRAFT_MODEL, settings.DRAFT_KEY = "openai:gpt-6.2-sol", scripted.KEY
    draft = specs.draft_specs(people.owner, world.benchmark).get()
    Draft.objects.update(operator_microdollars=settings.DRAFT_BUDGET * 10**6)
    specs.work(draft)()
    assert world.provider.requests == []
    assert "budget for drafting is spent" in Task.objects.get(pk=world.task.pk).spec.caveat
