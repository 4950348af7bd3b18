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
OWNERS = {
    "mine": lambda who, task: sources.queue_mining(who, task.benchmark.source),
    "move the window": lambda who, task: sources.move_window(who, task.benchmark.source, DAY, None),
    "draft": lambda who, task: spec_actions.draft_specs(who, task.benchmark),
    "edit": lambda who, task: spec_actions.edit_spec(who, task, ""),
    "approve": lambda who, task: spec_actions.approve_specs(who, task.benchmark),
    "prepare": lambda who, task: preparation_actions.prepare_tasks(who, task.benchmark),
    "grade": lambda who, task: interactive.grade_patch(who, task, b""),
    "enter": lambda who, task: interactive.run_in_agent_sandbox(who, task, ["true"]),
}
PRIMARY_OWNER = {
    "validate": lambda who, task: validation_actions.validate_tasks(who, task.benchmark),
    "exclude": lambda who, task: exclusions.exclude_commit(who, task, "For a good reason."),
    "include": lambda who, task: exclusions.include_commit(who, task),
    "freeze": lambda who, task: freezer.freeze_version(who, task.benchmark),
    "run": lambda who, task: launcher.start_run(who, Version(benchmark=task.benchmark), Order([], 99)),
    "pilot": lambda who, task: pilots.start_pilot(who, Version(benchmark=task.benchmark), Order([], 99)),
    "cancel": lambda who, task: launcher.cancel_run(who, Run(pk=0, version=Version(benchmark=task.benchmark))),
    "pause": lambda who, task: launcher.pause_run(who, Run(pk=0, version=Version(benchmark=task.benchmark))),
    "delete": lambda who, task: delete.delete_benchmark(who, task.benchmark),
    "unrank": lambda who, task: unrank.unrank_entrant(who, Version(pk=0, benchmark=task.benchmark), "", ""),
    "withdraw": lambda who, task: visibility.withdraw(who, task.benchmark),
    "publish": lambda who, task: publications.publish(who, Version(benchmark=task.benchmark), "", ""),
}


@pytest.fixture
def task(people, mirrors):
    workspace = people.owner.workspace
    source = Source.objects.create(workspace=workspace, repository="https://github.com/a/b", recipe="python", since=DAY)
    source.commits.create(sha="a" * 40, committed_at=datetime(2026, 2, 1, tzinfo=UTC), public_date=DAY)
    return Task.objects.create_missing(
        Benchmark.objects.create(workspace=workspace, name="b", kind="public", source=source)
    ).get()


def barred(action, who, task):
    try:
        action(who, task)
    except Refusal as refusal:
        return refusal.code if refusal.code in ("role_required", "not_found") else None
    return None


@pytest.mark.parametrize("name", [*OWNERS, *PRIMARY_OWNER])
def test_who_may(people, task, name):
    action = (OWNERS | PRIMARY_OWNER)[name]
    assert {role: barred(action, who, task) for role, who in vars(people).items()} == {
        "outsider": "not_found",
        "member": "role_required",
        "owner": None if name in OWNERS else "role_required",
        "primary_owner": None,
    }


def test_a_member_cannot_create_a_benchmark(people):
    with pytest.raises(Refusal, match="role of owner"):
        create.create_benchmark(people.member, "b", "https://github.com/a/b", None, DAY, None)


def test_only_the_workspace_sees_its_pages(people, task, client):
    page = task.benchmark.get_absolute_url()
    assert [client.get(url).status_code for url in (page, "/benchmarks")] == [302, 302]
    for who, status in ((people.member, 200), (people.outsider, 404)):
        client.force_login(who.user)
        assert client.get(page).status_code == status
        assert (page in client.get("/benchmarks").text) == (status == 200)
