"""Grants credits, reserves them for jobs, and charges or releases them.

Starting work reserves its price. A job that ends with a result is charged once, and any other has its reservation
released. Call each function in the transaction that changes the jobs.
"""

from typing import TypeVar

from django.conf import settings
from django.db import transaction
from django.db.models import Sum
from django.urls import reverse

from fullbench.credits import payments, prices
from fullbench.credits.models import BilledJob, Entry
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.jobs.models import JobQuerySet
from fullbench.util.text import format_count, one_line
from fullbench.workspaces.models import User, Workspace

B = TypeVar("B", bound=BilledJob)


def balance(workspace: Workspace) -> int:
    """Returns the number of credits that a workspace can spend, which leaves out credits reserved for jobs."""
    return workspace.ledger.aggregate(total=Sum("amount"))["total"] or 0


def require_balance(workspace: Workspace, credits: int) -> None:
    """Refuses if the workspace's balance is less than `credits`. The refusal says how to get more credits."""
    available = balance(workspace)
    if credits <= available:
        return
    message = f"That takes {format_count(credits, 'credit')}, and the workspace has {available:,}."
    if payments.is_on_sale():
        url = site.origin() + reverse("billing", args=[workspace.pk])
        step = f"Its primary owner can buy more under Billing: {url}"
        raise Refusal(Code.INSUFFICIENT_CREDITS, message, step, url=url)
    raise Refusal(Code.INSUFFICIENT_CREDITS, message, f"{ask_the_operator()} for more.")


def require_paying(workspace: Workspace) -> None:
    """Refuses a workspace that has never bought or been granted credits, unless the site charges nothing."""
    top_ups = workspace.ledger.filter(kind__in=[Entry.Kind.GRANT, Entry.Kind.PURCHASE], amount__gt=0)
    if any(prices.price_list().values()) and not top_ups.exists():
        message = "That is for a workspace that has bought or been granted credits."
        raise Refusal(Code.PAYMENT_REQUIRED, message, f"{ask_the_operator()}, or see the workspace's Billing page.")


def ask_the_operator() -> str:
    """Returns the words "Ask the operator", followed by the operator's contact details if they are set.

    Callers use these words to begin a refusal's advice.
    """
    return f"Ask the operator ({settings.CONTACT})" if settings.CONTACT else "Ask the operator"


@transaction.atomic
def grant(staff: User, workspace: Workspace, amount: int, reason: str) -> Entry:
    """Adds `amount` credits to a workspace on behalf of a member of staff, and returns the new ledger entry.

    A negative amount takes credits back. Refuses if the balance would fall below 0, or if `staff` lacks the permission.
    """
    if not staff.has_perm("credits.add_entry"):
        raise Refusal(Code.ROLE_REQUIRED, "Only staff can grant credits.", f"{ask_the_operator()}.")
    workspace.lock()
    require_balance(workspace, -amount)
    return workspace.ledger.create(kind=Entry.Kind.GRANT, amount=amount, subject=one_line(reason), created_by=staff)


def unreserved(jobs: JobQuerySet[B]) -> JobQuerySet[B]:
    """Selects the jobs for which no credits are reserved and which have never been charged for."""
    return jobs.filter(held_credits=None, is_charged=False)


def reserve(workspace: Workspace, jobs: JobQuerySet[B], price: int, subject: str) -> None:
    """Reserves `price` credits for each of the jobs that has no reservation and has never been charged.

    Refuses if the total is more than the workspace's balance.
    """
    workspace.lock()
    total = price * unreserved(jobs).update(held_credits=price)
    if total:
        require_balance(workspace, total)
        workspace.ledger.create(kind=Entry.Kind.RESERVATION, amount=-total, subject=subject)


def release(workspace: Workspace, jobs: JobQuerySet[B], subject: str) -> None:
    """Cancels these jobs' reservations of credits, and adds the credits back to the workspace's balance.

    Writes one ledger entry for the total, described by `subject`, or no entry if nothing was reserved.
    """
    reserved = jobs.exclude(held_credits=None)
    credits_by_job = dict(reserved.select_for_update(of=["self"]).values_list("pk", "held_credits"))
    reserved.update(held_credits=None)
    total = sum(filter(None, credits_by_job.values()))
    if total:
        workspace.ledger.create(kind=Entry.Kind.RELEASE, amount=total, subject=subject)


def charge(workspace: Workspace, job: BilledJob) -> None:
    """Turns the credits that are reserved for a job into a charge in the workspace's ledger.

    A job with no reservation is charged 0. Does nothing if the job has been charged before, however often it is run.
    """
    uncharged = _row_of(job).filter(is_charged=False)
    subject = job.ledger_subject()
    # The loop runs once, or not at all if the job has been charged.
    for price in uncharged.values_list("held_credits", flat=True):
        release(workspace, uncharged, subject)
        uncharged.update(is_charged=True)
        workspace.ledger.create(kind=Entry.Kind.CHARGE, amount=-(price or 0), subject=subject)


def refund(workspace: Workspace, job: BilledJob) -> None:
    """Gives the workspace back the credits that were reserved for a job that ended without a result."""
    release(workspace, _row_of(job), job.ledger_subject())


def _row_of(job: B) -> JobQuerySet[B]:
    return JobQuerySet(type(job)).filter(pk=job.pk)
