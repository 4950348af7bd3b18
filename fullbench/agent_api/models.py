"""The tables of idempotent calls and of A2A tasks."""

from datetime import timedelta

from django.db import models
from django.db.models.functions import Now

from fullbench.workspaces.models import ApiToken, Workspace


class Receipt(models.Model):
    """The stored result of a tool call that spends money or credits. A repeat of the call only gets this result."""

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="+")
    key = models.CharField(max_length=200)
    request = models.CharField(max_length=64, help_text="The digest of its tool and arguments.")
    result = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["workspace", "key"], name="one_call_a_key")]


class AgentTask(models.Model):
    """The result of one A2A call. Its arguments are not stored, since they may hold a key."""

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
