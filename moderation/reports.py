"""Lets anyone report a page or a contribution, and lets staff dismiss the report or take down what was reported."""

from django.db import transaction

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.ratelimits import allowances
from fullbench.util.text import sanitize
from fullbench.workspaces.models import User
from moderation import decisions, takedowns
from moderation.models import Decision, Report
from publishing.models import Contribution, Page

MAX_PER_HOUR = 5


def file_report(
    page: Page, contribution: Contribution | None, category: str, description: str, email: str, network: str
) -> Report:
    """Files and returns a report about a page or a contribution, and emails the moderators.

    If an identical report is already open, returns that report instead.

    `network` is the sender's IP address or network, which may file MAX_PER_HOUR reports an hour. Beyond that,
    `RateLimited` is raised.
    """
    description = sanitize(description).strip()
    if not 1 <= len(description) <= 4000:
        raise Refusal(Code.BAD_DESCRIPTION, f"Describe it in up to 4,000 characters. This has {len(description):,}.")
    allowances.consume("reports", network, MAX_PER_HOUR)
    fields = {"contribution": contribution, "category": category, "description": description, "email": email}
    with transaction.atomic():
        page.lock()
        if duplicate := Report.objects.filter(page=page, state=Report.State.OPEN, **fields).first():
            return duplicate
        report = Report.objects.create(page=page, **fields)
        decisions.email_moderators(report)
    return report


def dismiss(staff: User, report: Report, reasons: str) -> None:
    """Closes an open report with no takedown, records the decision, and emails the reporter, if one is known."""
    reasons = decisions.authorize(staff, reasons)
    row = Report.objects.filter(pk=report.pk)
    with transaction.atomic():
        if not row.filter(state=Report.State.OPEN).update(state=Report.State.DISMISSED):
            raise _already_decided(report)
        decisions.record(staff, Decision.Kind.DISMISSED, report.page, report, reasons)
        decisions.email_reporters(row, f"Your report of {report.subject} was dismissed", reasons)


def take_down_its_page(staff: User, report: Report, category: str, reasons: str) -> None:
    """Upholds a report by taking down the whole reported page, even if the report is about only one contribution."""
    _uphold(staff, report, None, category, reasons)


def take_down_its_contribution(staff: User, report: Report, category: str, reasons: str) -> None:
    """Upholds a report by taking down the contribution that it names."""
    if not report.contribution:
        raise Refusal(Code.NO_CONTRIBUTION, f"{report} names no contribution.", "Choose one under Contributions.")
    _uphold(staff, report, report.contribution, category, reasons)


def _uphold(staff: User, report: Report, contribution: Contribution | None, category: str, reasons: str) -> None:
    """Upholds a report by taking down `contribution`, or the report's whole page if `contribution` is None.

    If such a takedown is in force already, the report is linked to that takedown instead.
    """
    reasons = decisions.authorize(staff, reasons)
    with transaction.atomic():
        report.page.lock()
        report.refresh_from_db()
        takedown = takedowns.find_active(report.page, contribution)
        if takedown and report.state == Report.State.UPHELD:
            # Staff chose several reports of one thing, and deciding the first has settled this one too.
            return
        if report.state != Report.State.OPEN:
            raise _already_decided(report)
        if takedown:
            decisions.record(staff, Decision.Kind.UPHELD, report.page, report, reasons)
            takedowns.uphold_reports(takedown, Report.objects.filter(pk=report.pk))
        else:
            takedowns.take_down(staff, report.page, contribution, category, reasons, report)


def _already_decided(report: Report) -> Refusal:
    return Refusal(Code.ALREADY_DECIDED, f"{report} has been decided already.")
