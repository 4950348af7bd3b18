"""The tables of idempotent calls and of A2A tasks."""

from datetime import timedelta

from django.db import models
from django.db.models.functions import Now

from fullbench.workspaces.models import ApiToken, Workspace


class Receipt(models.Model):
    """The record of an agent tool call that had an idempotency key, with the call's result once it has ended.

    Tools that spend money or credits take such a key. A repeat of the call gets the stored result, and spends nothing.
    """

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    key = models.CharField(max_length=200)
    request = models.CharField(max_length=64, help_text="The digest of its tool and arguments.")
    result = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "key"], name="one_call_a_key")]


class AgentTask(models.Model):
    """A stored A2A task, which holds the result of one agent tool call that was made over A2A.

    The call's arguments are not stored, since they may hold a provider key.
    """

    token = models.ForeignKey(ApiToken, models.CASCADE, related_name="+")
    name = models.CharField(max_length=200)
    context = models.CharField(max_length=200)
    state = models.PositiveSmallIntegerField()
    document = models.BinaryField()
    changed_at = models.DateTimeField(db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["token", "name"], name="each_task_once")]


def delete_old_agent_tasks() -> None:
    """Deletes the A2A tasks that ended more than a week ago."""
    AgentTask.objects.filter(changed_at__lt=Now() - timedelta(days=7)).delete()
