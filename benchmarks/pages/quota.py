"""Adds the month's quota of public attempts to the Billing page."""

from django.utils.html import format_html

from benchmarks.runs.costs import billing
from fullbench.web.pages import SignedInPage


def quota_panel(page: SignedInPage) -> str:
    """Returns the HTML row of the Billing page that says how many public attempts the workspace has left this month."""
    if not billing.is_bound_by_quota(page.member.workspace):
        return ""
    left = f"{billing.quota_left(page.member.workspace):,}"
    return format_html("<dt>Quota</dt><dd>{} public attempts are left this UTC month.</dd>", left)
