"""Adds the month's quota of public attempts to the Billing page."""

from django.utils.html import format_html

from benchmarks.runs.costs import billing
from fullbench.web.pages import SignedInPage


def quota_panel(page: SignedInPage) -> str:
    """Renders the quota as one row of the Billing page's definition list."""
    left = f"{billing.quota_left(page.member.workspace):,}"
    return format_html("<dt>Quota</dt><dd>{} public attempts are left this UTC month.</dd>", left)
