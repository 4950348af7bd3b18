"""Drafting with a model is counted, and pauses at its budget."""

import pytest

from benchmarks.cli import tasks
from benchmarks.lifecycle import steps
from benchmarks.tasks.models import Draft, Task
from benchmarks.tasks.specs import draft_costs, draft_job, drafters, spec_actions
from benchmarks.tasks.states import TaskCounts
from fullbench.cli.terminal import Terminal
from fullbench.errors import Fault, Refusal
from fullbench.jobs.kinds import Paused
from fullbench.workspaces import provider_keys
from sandboxes.scripted import provider as scripted
from tests.support import worlds

pytestmark = pytest.mark.integration


@pytest.fixture
def world(people, mirrors, settings, tmp_path):
    """A benchmark with one task to draft, and the provider that would draft it."""
    settings.DATA_DIR = tmp_path
    world = worlds.build(people.primary_owner, mirrors)
    Task.objects.filter(pk=world.task.pk).update(spec=None)
    provider_keys.add_key(people.primary_owner, "openai", scripted.KEY)
    world.max_cost = drafters.drafter_for(world.benchmark.source).max_request_microdollars()
    with scripted.serve_provider([]) as world.provider:
        settings.PROVIDER_URLS = settings.PROVIDER_URLS | {"openai": world.provider.origin}
        yield world


def test_a_draft_is_counted_at_its_real_cost_and_its_step_says_so(world, people):
    draft_job.run_draft(spec_actions.draft_specs(people.owner, world.benchmark, may_spend=True).get())()
    assert 0 < draft_costs.spent_microdollars(world.benchmark) < world.max_cost
    assert "drafting has cost $" in steps.specs_step(world.benchmark, TaskCounts(world.benchmark)).summary


def test_a_request_that_the_provider_refuses_costs_nothing(world, people):
    world.provider.choose_failure = lambda request, turn: 500
    with pytest.raises(Fault):
        draft_job.run_draft(spec_actions.draft_specs(people.owner, world.benchmark, may_spend=True).get())
    assert draft_costs.spent_microdollars(world.benchmark) == 0


def test_drafting_pauses_at_its_budget_and_goes_on_when_it_is_confirmed_again(world, people):
    drafts = spec_actions.draft_specs(people.owner, world.benchmark, may_spend=True, budget=world.max_cost)
    drafts.update(microdollars=1)
    with pytest.raises(Paused):
        draft_job.run_draft(drafts.get())
    assert world.provider.requests == []
    assert drafts.get().state == "paused"
    again = spec_actions.draft_specs(people.owner, world.benchmark, may_spend=True, budget=world.max_cost).get()
    draft_job.run_draft(again)()
    assert Task.objects.get(pk=world.task.pk).spec.origin == "model"


def test_a_free_demonstration_drafts_without_the_stored_key(world, people, monkeypatch):
    monkeypatch.setattr(tasks, "wait_for_jobs", lambda terminal, label, jobs: draft_job.run_draft(jobs.get())())
    tasks.draft(Terminal(as_json=True), people.owner, world.benchmark, confirmed=True, may_spend=False)
    assert Task.objects.get(pk=world.task.pk).spec.origin == "commit_message"
    assert world.provider.requests == []


def test_a_budget_with_no_room_for_one_draft_is_refused(world):
    with pytest.raises(Refusal, match="no room for one draft"):
        draft_costs.estimate_drafting(world.benchmark, budget=world.max_cost - 1)


def test_past_the_operator_s_monthly_budget_specs_are_drafted_without_a_model(world, people, settings):
    settings.DRAFT_MODEL = "openai:gpt-6.2-sol"
    settings.DRAFT_KEY = scripted.KEY
    draft = spec_actions.draft_specs(people.owner, world.benchmark).get()
    Draft.objects.update(operator_microdollars=settings.DRAFT_BUDGET * 10**6)
    draft_job.run_draft(draft)()
    assert world.provider.requests == []
    assert "budget for drafting is spent" in Task.objects.get(pk=world.task.pk).spec.caveat
