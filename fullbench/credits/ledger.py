"""Reserving credits for jobs, and charging or releasing them. Call each in the transaction that changes the jobs."""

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
    return workspace.ledger.aggregate(total=Sum("amount"))["total"] or 0


def require_paying(workspace: Workspace) -> None:
    """It has bought or been granted credits, or nothing here costs any."""
    paid = workspace.ledger.filter(kind__in=[Entry.Kind.GRANT, Entry.Kind.PURCHASE], amount__gt=0)
    if any(prices.price_list().values()) and not paid.exists():
        message = "That is for a workspace that has bought or been granted credits."
        raise Refusal(Code.PAYMENT_REQUIRED, message, f"{ask_the_operator()}, or see the workspace's Billing page.")


def ask_the_operator() -> str:
    return f"Ask the operator ({settings.CONTACT})" if settings.CONTACT else "Ask the operator"


def require_balance(workspace: Workspace, credits: int) -> None:
    if credits > (has := balance(workspace)):
        message = f"That takes {format_count(credits, 'credit')}, and the workspace has {has:,}."
        if payments.is_on_sale():
            url = site.origin() + reverse("billing", args=[workspace.pk])
            raise Refusal(
                Code.INSUFFICIENT_CREDITS, message, f"Its primary owner can buy more under Billing: {url}", url
            )
        raise Refusal(Code.INSUFFICIENT_CREDITS, message, f"{ask_the_operator()} for more.")


@transaction.atomic
def grant(staff: User, workspace: Workspace, amount: int, why: str) -> Entry:
    if not staff.has_perm("credits.add_entry"):
        raise Refusal(Code.ROLE_REQUIRED, "Only staff can grant credits.", f"{ask_the_operator()}.")
    workspace.lock()
    require_balance(workspace, -amount)
    return workspace.ledger.create(kind=Entry.Kind.GRANT, amount=amount, subject=one_line(why), created_by=staff)


def unreserved(jobs: JobQuerySet[B]) -> JobQuerySet[B]:
    return jobs.filter(held_credits=None, is_charged=False)


def reserve(workspace: Workspace, jobs: JobQuerySet[B], price: int, subject: str) -> None:
    """For each of the jobs that has no reservation and was never charged. Refuses past the balance."""
    workspace.lock()
    if total := price * unreserved(jobs).update(held_credits=price):
        require_balance(workspace, total)
        workspace.ledger.create(kind=Entry.Kind.RESERVATION, amount=-total, subject=subject)


def release(workspace: Workspace, jobs: JobQuerySet[B], subject: str) -> None:
    held = dict(jobs.exclude(held_credits=None).select_for_update(of=["self"]).values_list("pk", "held_credits"))
    jobs.exclude(held_credits=None).update(held_credits=None)
    if total := sum(filter(None, held.values())):
        workspace.ledger.create(kind=Entry.Kind.RELEASE, amount=total, subject=subject)


def charge(workspace: Workspace, job: BilledJob) -> None:
    """At the price that was reserved, and once, however often the job is run."""
    row, subject = _row(job).filter(is_charged=False), job.ledger_subject()
    for price in row.values_list("held_credits", flat=True):
        release(workspace, row, subject)
        row.update(is_charged=True)
        workspace.ledger.create(kind=Entry.Kind.CHARGE, amount=-(price or 0), subject=subject)


def refund(workspace: Workspace, job: BilledJob) -> None:
    release(workspace, _row(job), job.ledger_subject())


def _row(job: B) -> JobQuerySet[B]:
    return JobQuerySet(type(job)).filter(pk=job.pk)
