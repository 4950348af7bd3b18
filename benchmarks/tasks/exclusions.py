"""The actions with which a person leaves a commit out of a benchmark, or puts it back."""

from django.utils import timezone

from benchmarks.tasks.models import Task
from benchmarks.tasks.validation import validation_actions
from fullbench.util.text import parse_public_reason
from fullbench.workspaces.models import Member, Role

_EXCLUSION_FIELDS = ["exclusion", "excluded_at", "excluded_by"]


def exclude_commit(member: Member, task: Task, reason: str) -> None:
    """Leaves a commit out of later versions, which publish the reason, and cancels its unfinished validation."""
    member.require(Role.PRIMARY_OWNER, task.benchmark.workspace_id)
    task.exclusion = parse_public_reason(reason, "the commit is left out")
    task.excluded_at = timezone.now()
    task.excluded_by = member.user
    task.save(update_fields=_EXCLUSION_FIELDS)
    validation_actions.cancel_unfinished(task.benchmark, Task.objects.filter(pk=task.pk))


def include_commit(member: Member, task: Task) -> None:
    """Undoes a commit's exclusion, so that later versions can take its task. Only the primary owner may do this."""
    member.require(Role.PRIMARY_OWNER, task.benchmark.workspace_id)
    task.exclusion = ""
    task.excluded_at = None
    task.excluded_by = None
    task.save(update_fields=_EXCLUSION_FIELDS)
