"""Moderation's part of a person's download, and of deleting an account."""

from typing import Any

from django.db.models import F

from fullbench.workspaces.deleting import blot_out
from fullbench.workspaces.models import User
from moderation.models import Appeal, Decision, Report, Takedown


def of_account(user: User) -> dict[str, Any]:
    reports = Report.objects.filter(email__in=user.addresses())
    return {
        "reports": reports.values("category", "description", "state", "created_at", address=F("page__address")),
        "appeals": Appeal.objects.filter(created_by=user).values("text", "state", "answer", "created_at"),
    }


def erase_account(user: User) -> None:
    """Cases stay, as the record of what staff decided, without the person's addresses."""
    Report.objects.filter(email__in=user.addresses()).update(email="")
    blot_out(user, Report, "description")
    blot_out(user, Appeal, "text", "answer")
    blot_out(user, Takedown, "reasons")
    blot_out(user, Decision, "why")
