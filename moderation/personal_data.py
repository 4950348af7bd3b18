"""Moderation's part of a person's data export, and of deleting an account."""

from typing import Any

from django.db.models import F

from fullbench.accounts.deletion import redact_addresses
from fullbench.workspaces.models import User
from moderation.models import Appeal, Decision, Report, Takedown


def account_sections(user: User) -> dict[str, Any]:
    """Returns the "reports" and "appeals" sections of a user's data export, which list what the user has filed."""
    reports = Report.objects.filter(email__in=user.addresses())
    return {
        "reports": reports.values("category", "description", "state", "created_at", address=F("page__address")),
        "appeals": Appeal.objects.filter(created_by=user).values("text", "state", "answer", "created_at"),
    }


def erase_account(user: User) -> None:
    """Erases a user's email addresses from reports, appeals, takedowns and decisions.

    The rows themselves stay, as the record of what staff decided.
    """
    Report.objects.filter(email__in=user.addresses()).update(email="")
    redact_addresses(user, Report, "description")
    redact_addresses(user, Appeal, "text", "answer")
    redact_addresses(user, Takedown, "reasons")
    redact_addresses(user, Decision, "why")
