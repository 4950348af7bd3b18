from django.utils import timezone

from benchmarks.tasks.models import Task
from benchmarks.tasks.validation import validation_actions
from fullbench.util.text import parse_public_reason
from fullbench.workspaces.models import Member, Role


def exclude_commit(member: Member, task: Task, reason: str) -> None:
    """Leaves the commit out of later versions, which publish the reason."""
    member.require(Role.PRIMARY_OWNER, task.benchmark.workspace_id)
    reason = parse_public_reason(reason, "the commit is left out")
    task.exclusion, task.excluded_at, task.excluded_by = reason, timezone.now(), member.user
    task.save(update_fields=["exclusion", "excluded_at", "excluded_by"])
    validation_actions.cancel_unfinished(task.benchmark, Task.objects.filter(pk=task.pk))


def include_commit(member: Member, task: Task) -> None:
    member.require(Role.PRIMARY_OWNER, task.benchmark.workspace_id)
    task.exclusion, task.excluded_at, task.excluded_by = "", None, None
    task.save(update_fields=["exclusion", "excluded_at", "excluded_by"])
