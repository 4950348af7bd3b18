from django.utils import timezone

from benchmarks.tasks.models import Task
from fullbench.refusal import Refusal
from fullbench.text import one_line
from fullbench.workspaces.models import Member, Role


def exclude_commit(member: Member, task: Task, reason: str) -> None:
    """Leaves the commit out of later versions, which publish the reason."""
    member.require(Role.PRIMARY_OWNER, task.benchmark.workspace_id)
    reason = one_line(reason)
    if not 10 <= len(reason) <= 500:
        raise Refusal(
            "bad_reason",
            f"The reason must be 10 to 500 characters long, and this one is {len(reason):,}.",
            "Say in a sentence why the commit is left out; readers will see it.",
        )
    task.exclusion, task.excluded_at, task.excluded_by = reason, timezone.now(), member.user
    task.save(update_fields=["exclusion", "excluded_at", "excluded_by"])


def include_commit(member: Member, task: Task) -> None:
    member.require(Role.PRIMARY_OWNER, task.benchmark.workspace_id)
    task.exclusion, task.excluded_at, task.excluded_by = "", None, None
    task.save(update_fields=["exclusion", "excluded_at", "excluded_by"])
