"""Reserves, charges and releases the credits and the monthly quota that attempts take."""

from datetime import date

from django.conf import settings
from django.utils import timezone

from benchmarks.models import Benchmark
from benchmarks.runs.models import Attempt, AttemptOutcome, Run
from fullbench.credits import ledger
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs.models import JobQuerySet
from fullbench.util.text import format_count
from fullbench.workspaces.models import Workspace


def has_quota(benchmark: Benchmark) -> bool:
    """Tells whether a benchmark's attempts count against a monthly quota."""
    return not benchmark.can.run_without_quota and is_bound_by_quota(benchmark.workspace)


def is_bound_by_quota(workspace: Workspace) -> bool:
    """Tells whether a workspace has a monthly quota. One's own machine has none by default."""
    return not workspace.is_local or workspace.monthly_attempts is not None


def quota_left(workspace: Workspace) -> int:
    """Returns how many more public attempts the workspace may start this month."""
    quota: int = settings.MONTHLY_ATTEMPTS if workspace.monthly_attempts is None else workspace.monthly_attempts
    attempts = Attempt.objects.filter(entrant__run__version__benchmark__workspace=workspace)
    return max(0, quota - attempts.filter(quota_month=_this_month()).count())


def require_quota(workspace: Workspace, attempts: int) -> None:
    """Refuses unless the workspace's monthly quota still has room for the given number of public attempts."""
    left = quota_left(workspace)
    if attempts <= left:
        return
    message = f"That takes {format_count(attempts, 'public attempt')}, and the workspace has {left:,} left this month."
    if workspace.is_local:
        advice = "Raise its quota in the admin, or clear it."
    else:
        advice = f"{ledger.ask_the_operator()} for more."
    raise Refusal(Code.QUOTA_EXCEEDED, message, advice)


def reserve(run: Run, attempts: JobQuerySet[Attempt]) -> None:
    """Takes monthly quota and reserves credits for those of the attempts that have not taken them yet.

    Refuses if the workspace has too little quota or too few credits. The caller must hold the workspace's lock.
    """
    benchmark = run.version.benchmark
    if has_quota(benchmark):
        unreserved = ledger.unreserved(attempts)
        require_quota(run.workspace, unreserved.count())
        unreserved.update(quota_month=_this_month())
    ledger.reserve(run.workspace, attempts, benchmark.prices.attempt, str(run))


def settle(attempt: Attempt) -> None:
    """Charges the credits for an attempt that has ended. An attempt is charged only once, however often it is resumed.

    If the outcome is `infra_error`, the attempt's reserved credits and its monthly quota are given back instead.
    """
    run = attempt.entrant.run
    if attempt.outcome == AttemptOutcome.INFRA_ERROR:
        release(run, run.attempts().filter(pk=attempt.pk))
    else:
        ledger.charge(run.workspace, attempt)


def release(run: Run, attempts: JobQuerySet[Attempt]) -> None:
    """Gives back the quota and the reserved credits of attempts that have not been charged."""
    attempts.filter(is_charged=False).update(quota_month=None)
    ledger.release(run.workspace, attempts, str(run))


def _this_month() -> date:
    return timezone.now().date().replace(day=1)
