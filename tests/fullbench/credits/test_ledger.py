"""What the ledger says, to a workspace and to staff."""

import pytest

from fullbench.credits import ledger


def test_the_ledger_names_the_task_of_each_charge(world):
    workspace = world.benchmark.workspace
    attempt = world.run.attempts().first()
    ledger.charge(workspace, world.task.validation)
    ledger.charge(workspace, attempt)
    assert list(workspace.ledger.filter(kind="charge").values_list("subject", flat=True)) == [
        f"validation {world.task.validation.pk}, of task {world.task} in calc",
        f"attempt {attempt.pk}, on task {attempt.task.ref} of calc",
    ]


@pytest.mark.parametrize("path", ["credits/entry/add/", "credits/entry/", "workspaces/workspace/"])
def test_the_admin_names_the_owner_of_each_workspace(people, admin_client, path):
    people.owner.workspace.ledger.create(kind="grant", amount=1)
    assert "Team (primary_owner@example.org, no. " in admin_client.get(f"/admin/{path}").text
