"""Lets staff take down a page or one contribution, and restore it."""

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone
from django.utils.text import capfirst

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces.models import User
from moderation import decisions
from moderation.models import Appeal, Category, Decision, Report, Takedown
from publishing.actions import visibility
from publishing.community import contributions
from publishing.models import Contribution, Page


def take_down_page(staff: User, page: Page, category: str, reasons: str) -> None:
    """Hides a whole page from visitors on a moderator's decision, which is recorded and emailed to the page's owner.

    Open reports about the page in the same category are closed as upheld.
    """
    take_down(staff, page, None, category, reasons)


def take_down_contribution(staff: User, contribution: Contribution, category: str, reasons: str) -> None:
    """Hides one contribution from its page on a moderator's decision, which is recorded and emailed to the contributor.

    Open reports about the contribution in the same category are closed as upheld.
    """
    take_down(staff, contribution.publication.page, contribution, category, reasons)


def take_down(
    staff: User,
    page: Page,
    contribution: Contribution | None,
    category: str,
    reasons: str,
    report: Report | None = None,
) -> Takedown:
    """Takes down `contribution`, or the whole page if that is None, and returns the takedown.

    The decision is recorded, and the owner is emailed. `report` is closed as upheld, and so is every open report about
    the same page or contribution in the same category. Other reports stay open.
    """
    reasons = decisions.authorize(staff, reasons)
    if category not in Category.values:
        raise Refusal(Code.BAD_CATEGORY, "A takedown needs a category.")
    with transaction.atomic():
        page.lock()
        if earlier := find_active(page, contribution):
            raise Refusal(Code.ALREADY_DECIDED, f"{capfirst(earlier.subject)} is down already.")
        takedown = Takedown.objects.create(page=page, contribution=contribution, category=category, reasons=reasons)
        _update_visibility(takedown)
        decisions.record(staff, Decision.Kind.TOOK_DOWN, page, takedown.subject, reasons)
        subject = f"Staff have taken down {takedown.subject}"
        decisions.email_owner(takedown.document, subject, _statement_of_reasons(takedown))
        similar = Q(page=page, contribution=contribution, category=category) | Q(pk=report.pk if report else None)
        uphold_reports(takedown, Report.objects.filter(similar, state=Report.State.OPEN))
    return takedown


def uphold_reports(takedown: Takedown, reports: QuerySet[Report]) -> None:
    """Closes reports as having led to a takedown, and emails their reporters."""
    decisions.email_reporters(reports, f"Staff have taken down {takedown.subject}", _statement_of_reasons(takedown))
    reports.update(state=Report.State.UPHELD, takedown=takedown)


def restore(staff: User, takedown: Takedown, reasons: str) -> None:
    """Lifts a takedown, so that its page or contribution is shown again, and grants any open appeal against it.

    The decision is recorded, and emailed to the owner and the reporters. A page or a contribution that its owner has
    withdrawn stays withdrawn. Refuses if the takedown has been lifted already.
    """
    reasons = decisions.authorize(staff, reasons)
    with transaction.atomic():
        takedown.page.lock()
        if not Takedown.objects.filter(pk=takedown.pk, lifted_at=None).update(lifted_at=timezone.now()):
            raise Refusal(Code.ALREADY_DECIDED, f"{takedown} has been lifted already.")
        takedown.refresh_from_db()
        _update_visibility(takedown)
        takedown.appeals.filter(state=Appeal.State.OPEN).update(state=Appeal.State.RESTORED, answer=reasons)
        decisions.record(staff, Decision.Kind.RESTORED, takedown.page, takedown.subject, reasons)
        if (takedown.contribution or takedown.page).withdrawn_at:
            subject = f"Staff have lifted the takedown of {takedown.subject}, which stays withdrawn"
        else:
            subject = f"Staff have restored {takedown.subject}"
        email_owner_and_reporters(takedown, subject, reasons)


def find_active(page: Page, contribution: Contribution | None) -> Takedown | None:
    """Returns the takedown in force against a page, or against a contribution or any copy of it, or None."""
    same_subject = Q(contribution__in=contribution.with_siblings()) if contribution else Q(contribution=None)
    return Takedown.objects.filter(same_subject, page=page, lifted_at=None).first()


def email_owner_and_reporters(takedown: Takedown, subject: str, reasons: str) -> None:
    """Emails a decision about a takedown to the owner, and to everyone whose report led to it."""
    decisions.email_owner(takedown.document, subject, reasons)
    decisions.email_reporters(takedown.reports.all(), subject, reasons)


def _update_visibility(takedown: Takedown) -> None:
    if takedown.contribution:
        contributions.set_taken_down(takedown.contribution, not takedown.lifted_at)
    else:
        visibility.set_taken_down(takedown.page, not takedown.lifted_at)


def _statement_of_reasons(takedown: Takedown) -> str:
    return f"Category: {takedown.get_category_display()}.\n\n{takedown.reasons}"
