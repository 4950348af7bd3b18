"""Every action, tried by each role and by an outsider."""

from datetime import UTC, date, datetime

import pytest

from benchmarks.creation import create
from benchmarks.lifecycle import delete
from benchmarks.models import Benchmark
from benchmarks.runs.launch import launcher, pilots
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Run, Version
from benchmarks.runs.results import unrank
from benchmarks.runs.versions import freezer
from benchmarks.tasks import exclusions, interactive
from benchmarks.tasks.models import Task
from benchmarks.tasks.preparation import preparation_actions
from benchmarks.tasks.specs import spec_actions
from benchmarks.tasks.validation import validation_actions
from fullbench.errors import Refusal
from mining import sources
from mining.models import Source
from publishing.actions import publications, visibility

DAY = date(2026, 1, 1)
# Each action, as a function of a member and a task. The arguments need only get it as far as the check of the role.
OWNER_ACTIONS = {
    "mine": lambda member, task: sources.queue_mining(member, task.benchmark.source),
    "move the window": lambda member, task: sources.move_window(member, task.benchmark.source, DAY, None),
    "draft": lambda member, task: spec_actions.draft_specs(member, task.benchmark),
    "edit": lambda member, task: spec_actions.edit_spec(member, task, ""),
    "approve": lambda member, task: spec_actions.approve_specs(member, task.benchmark),
    "prepare": lambda member, task: preparation_actions.prepare_tasks(member, task.benchmark),
    "grade": lambda member, task: interactive.grade_patch(member, task, b""),
    "enter": lambda member, task: interactive.run_in_agent_sandbox(member, task, ["true"]),
}
PRIMARY_OWNER_ACTIONS = {
    "validate": lambda member, task: validation_actions.validate_tasks(member, task.benchmark),
    "exclude": lambda member, task: exclusions.exclude_commit(member, task, "For a good reason."),
    "include": lambda member, task: exclusions.include_commit(member, task),
    "freeze": lambda member, task: freezer.freeze_version(member, task.benchmark),
    "run": lambda member, task: launcher.start_run(member, Version(benchmark=task.benchmark), Order([], 99)),
    "pilot": lambda member, task: pilots.start_pilot(member, Version(benchmark=task.benchmark), Order([], 99)),
    "cancel": lambda member, task: launcher.cancel_run(member, Run(pk=0, version=Version(benchmark=task.benchmark))),
    "pause": lambda member, task: launcher.pause_run(member, Run(pk=0, version=Version(benchmark=task.benchmark))),
    "delete": lambda member, task: delete.delete_benchmark(member, task.benchmark),
    "unrank": lambda member, task: unrank.unrank_entrant(member, Version(pk=0, benchmark=task.benchmark), "", ""),
    "withdraw": lambda member, task: visibility.withdraw(member, task.benchmark),
    "publish": lambda member, task: publications.publish(member, Version(benchmark=task.benchmark), "", ""),
}


@pytest.fixture
def task(people, mirrors):
    workspace = people.owner.workspace
    source = Source.objects.create(workspace=workspace, repository="https://github.com/a/b", recipe="python", since=DAY)
    source.commits.create(sha="a" * 40, committed_at=datetime(2026, 2, 1, tzinfo=UTC), public_date=DAY)
    benchmark = Benchmark.objects.create(workspace=workspace, name="b", kind="public", source=source)
    return Task.objects.create_missing(benchmark).get()


def access_refusal(action, member, task):
    """Returns the code with which an action is refused to a member, or None if the member's role lets it through."""
    try:
        action(member, task)
    except Refusal as refusal:
        return refusal.code if refusal.code in ("role_required", "not_found") else None
    return None


@pytest.mark.parametrize("name", [*OWNER_ACTIONS, *PRIMARY_OWNER_ACTIONS])
def test_an_action_is_refused_to_an_outsider_and_to_any_lower_role(people, task, name):
    action = (OWNER_ACTIONS | PRIMARY_OWNER_ACTIONS)[name]
    assert {role: access_refusal(action, member, task) for role, member in vars(people).items()} == {
        "outsider": "not_found",
        "member": "role_required",
        "owner": None if name in OWNER_ACTIONS else "role_required",
        "primary_owner": None,
    }


def test_a_member_cannot_create_a_benchmark(people):
    with pytest.raises(Refusal, match="role of owner"):
        create.create_benchmark(people.member, "b", "https://github.com/a/b", None, DAY, None)


def test_only_the_workspace_sees_its_pages(task, browse):
    url = task.benchmark.get_absolute_url()
    assert browse("anonymous").get(url).status_code == 302
    assert browse("anonymous").get("/benchmarks").status_code == 302
    assert browse("member").get(url).status_code == 200
    assert url in browse("member").get("/benchmarks").text
    assert browse("outsider").get(url).status_code == 404
    assert url not in browse("outsider").get("/benchmarks").text
