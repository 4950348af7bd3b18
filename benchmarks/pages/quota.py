from django.utils.html import format_html

from benchmarks.runs.costs import billing
from fullbench.web.pages import SignedInPage


def quota_panel(page: SignedInPage) -> str:
    """A row of the Billing page's facts."""
    left = f"{billing.quota_left(page.member.workspace):,}"
    return format_html("<dt>Quota</dt><dd>{} public attempts are left this UTC month.</dd>", left)
