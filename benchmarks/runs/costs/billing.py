"""What attempts take of a workspace's credits, and of its monthly quota."""

from datetime import date

from django.conf import settings
from django.utils import timezone

from benchmarks.runs.models import Attempt, Run
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs.models import JobQuerySet
from fullbench.util.text import format_count
from fullbench.workspaces.models import Workspace


def quota_left(workspace: Workspace) -> int:
    allowed: int = settings.MONTHLY_ATTEMPTS if workspace.monthly_attempts is None else workspace.monthly_attempts
    ours = Attempt.objects.filter(entrant__run__version__benchmark__workspace=workspace)
    return max(0, allowed - ours.filter(quota_month=_this_month()).count())


def require_quota(workspace: Workspace, attempts: int) -> None:
    if attempts > (left := quota_left(workspace)):
        message = (
            f"That takes {format_count(attempts, 'public attempt')}, and the workspace has {left:,} left this month."
        )
        own = "Raise FULLBENCH_MONTHLY_ATTEMPTS, or its quota in the admin."
        raise Refusal(
            Code.QUOTA_EXCEEDED, message, own if workspace.is_local else f"{ledger.ask_the_operator()} for more."
        )


def admit(run: Run, attempts: JobQuerySet[Attempt]) -> None:
    """Takes quota and reserves credits for those that have neither. Refuses if either is short. Lock the workspace."""
    if not run.version.benchmark.can.run_without_quota:
        new = ledger.unreserved(attempts)
        require_quota(run.workspace, new.count())
        new.update(quota_month=_this_month())
    ledger.reserve(run.workspace, attempts, run.version.benchmark.prices.attempt, str(run))


def settle(attempt: Attempt) -> None:
    """Our own failure is refunded. Any other ending is charged, once, however often the attempt is resumed."""
    run = attempt.entrant.run
    if attempt.outcome == "infra_error":
        release(run, run.attempts().filter(pk=attempt.pk))
    else:
        ledger.charge(run.workspace, attempt)


def release(run: Run, attempts: JobQuerySet[Attempt]) -> None:
    attempts.filter(is_charged=False).update(quota_month=None)
    ledger.release(run.workspace, attempts, str(run))


def _this_month() -> date:
    return timezone.now().date().replace(day=1)
