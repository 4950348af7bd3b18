"""Anyone can report a page, and staff dismiss the report or act on it."""

from django.db import transaction

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.ratelimits import allowances
from fullbench.util.text import sanitize
from fullbench.workspaces.models import User
from moderation import decisions, takedowns
from moderation.models import Decision, Report
from publishing.models import Contribution, Page

AN_HOUR = 5


def report(
    page: Page, contribution: Contribution | None, category: str, description: str, email: str, network: str
) -> Report:
    if not 1 <= len(description := sanitize(description).strip()) <= 4000:
        raise Refusal(Code.BAD_DESCRIPTION, f"Describe it in up to 4,000 characters. This has {len(description):,}.")
    allowances.consume("reports", network, AN_HOUR)
    facts = {"contribution": contribution, "category": category, "description": description, "email": email}
    with transaction.atomic():
        page.lock()
        if same := Report.objects.filter(page=page, state=Report.State.OPEN, **facts).first():
            return same
        filed = Report.objects.create(page=page, **facts)
        decisions.tell_moderators(filed)
    return filed


def dismiss(staff: User, report: Report, why: str) -> None:
    why, row = decisions.reasons(staff, why), Report.objects.filter(pk=report.pk)
    with transaction.atomic():
        if not row.filter(state=Report.State.OPEN).update(state=Report.State.DISMISSED):
            raise _decided(report)
        decisions.record(staff, Decision.Kind.DISMISSED, report.page, report, why)
        decisions.tell_reporters(row, f"Your report of {report.subject} was dismissed", why)


def take_down_its_page(staff: User, report: Report, category: str, why: str) -> None:
    _uphold(staff, report, None, category, why)


def take_down_its_contribution(staff: User, report: Report, category: str, why: str) -> None:
    if not report.contribution:
        raise Refusal(Code.NO_CONTRIBUTION, f"{report} names no contribution.", "Choose one under Contributions.")
    _uphold(staff, report, report.contribution, category, why)


def _uphold(staff: User, report: Report, contribution: Contribution | None, category: str, why: str) -> None:
    why = decisions.reasons(staff, why)
    with transaction.atomic():
        report.page.lock()
        report.refresh_from_db()
        if report.state == Report.State.DISMISSED:
            raise _decided(report)
        takedown = takedowns.standing(report.page, contribution)
        if not takedown and report.state != Report.State.OPEN:
            raise _decided(report)
        if not takedown:
            takedowns.take_down(staff, report.page, contribution, category, why, report)
        elif report.state == Report.State.OPEN:
            decisions.record(staff, Decision.Kind.UPHELD, report.page, report, why)
            takedowns.settle(takedown, Report.objects.filter(pk=report.pk))


def _decided(report: Report) -> Refusal:
    return Refusal(Code.ALREADY_DECIDED, f"{report} has been decided already.")
