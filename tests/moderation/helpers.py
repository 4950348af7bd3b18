"""Reporting the page "calc" as a visitor does, and deciding a case as a moderator does."""

from django.urls import reverse

from tests.support.worlds import MARKUP

REASONS = f"For these reasons. {MARKUP}"


def send_report(client, **fields):
    return client.post("/b/calc/report", {"category": "spam", "description": MARKUP, **fields})


def decide(moderator, action, *rows, **fields):
    """Takes an admin action on some rows, and returns the page that follows."""
    url = reverse(f"admin:{rows[0]._meta.app_label}_{rows[0]._meta.model_name}_changelist")
    form = {"action": action, "_selected_action": [row.pk for row in rows], "decided": "1", "why": REASONS, **fields}
    return moderator.client.post(url, form, follow=True).text
