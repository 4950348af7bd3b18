"""Staff take down a page or one contribution, and restore it."""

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


def take_down_page(staff: User, page: Page, category: str, why: str) -> None:
    take_down(staff, page, None, category, why)


def take_down_contribution(staff: User, contribution: Contribution, category: str, why: str) -> None:
    take_down(staff, contribution.publication.page, contribution, category, why)


def take_down(
    staff: User, page: Page, contribution: Contribution | None, category: str, why: str, report: Report | None = None
) -> Takedown:
    """It settles that report, and the open ones of the same thing in the same category. Others are left to be read."""
    why = decisions.reasons(staff, why)
    if category not in Category.values:
        raise Refusal(Code.BAD_CATEGORY, "A takedown needs a category.")
    with transaction.atomic():
        page.lock()
        if earlier := standing(page, contribution):
            raise Refusal(Code.ALREADY_DECIDED, f"{capfirst(earlier.subject)} is down already.")
        takedown = Takedown.objects.create(page=page, contribution=contribution, category=category, reasons=why)
        _apply(takedown)
        decisions.record(staff, Decision.Kind.TOOK_DOWN, page, takedown.subject, why)
        decisions.tell_owner(takedown.version, f"Staff have taken down {takedown.subject}", _statement(takedown))
        alike = Q(page=page, contribution=contribution, category=category) | Q(pk=report.pk if report else None)
        settle(takedown, Report.objects.filter(alike, state=Report.State.OPEN))
    return takedown


def settle(takedown: Takedown, reports: QuerySet[Report]) -> None:
    decisions.tell_reporters(reports, f"Staff have taken down {takedown.subject}", _statement(takedown))
    reports.update(state=Report.State.UPHELD, takedown=takedown)


def restore(staff: User, takedown: Takedown, why: str) -> None:
    """It answers any open appeal. What its owner has withdrawn stays withdrawn."""
    why = decisions.reasons(staff, why)
    with transaction.atomic():
        takedown.page.lock()
        if not Takedown.objects.filter(pk=takedown.pk, lifted_at=None).update(lifted_at=timezone.now()):
            raise Refusal(Code.ALREADY_DECIDED, f"{takedown} has been lifted already.")
        takedown.refresh_from_db()
        _apply(takedown)
        takedown.appeals.filter(state=Appeal.State.OPEN).update(state=Appeal.State.RESTORED, answer=why)
        decisions.record(staff, Decision.Kind.RESTORED, takedown.page, takedown.subject, why)
        if (takedown.contribution or takedown.page).withdrawn_at:
            tell_all(takedown, f"Staff have lifted the takedown of {takedown.subject}, which stays withdrawn", why)
        else:
            tell_all(takedown, f"Staff have restored {takedown.subject}", why)


def standing(page: Page, contribution: Contribution | None) -> Takedown | None:
    about = Q(contribution__in=contribution.with_siblings()) if contribution else Q(contribution=None)
    return Takedown.objects.filter(about, page=page, lifted_at=None).first()


def tell_all(takedown: Takedown, subject: str, why: str) -> None:
    decisions.tell_owner(takedown.version, subject, why)
    decisions.tell_reporters(takedown.reports.all(), subject, why)


def _apply(takedown: Takedown) -> None:
    if takedown.contribution:
        contributions.set_taken_down(takedown.contribution, not takedown.lifted_at)
    else:
        visibility.set_taken_down(takedown.page, not takedown.lifted_at)


def _statement(takedown: Takedown) -> str:
    return f"Category: {takedown.get_category_display()}.\n\n{takedown.reasons}"
