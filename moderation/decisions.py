"""What all staff decisions share: the permission, the audit record, and the emails to those concerned."""

from django.core.mail import send_mail
from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.urls import reverse

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.util.text import sanitize
from fullbench.workspaces.models import User
from moderation.models import Appeal, Decision, Report
from publishing.models import Contribution, Page, Publication

PERMISSION = "moderation.decide"


def authorize(staff: User, typed_reasons: str) -> str:
    """Checks that a moderation decision may be taken, and returns its reasons, sanitized.

    Refuses if `staff` is not a moderator, or if the reasons are not 10 to 4,000 characters long.
    """
    if not (staff.is_staff and staff.has_perm(PERMISSION)):
        raise Refusal(Code.ROLE_REQUIRED, "Only a moderator can do that.")
    reasons = sanitize(typed_reasons).strip()
    if not 10 <= len(reasons) <= 4000:
        raise Refusal(Code.BAD_REASON, f"Give the reasons in 10 to 4,000 characters. These have {len(reasons):,}.")
    return reasons


def record(staff: User, kind: Decision.Kind, page: Page, subject: object, reasons: str) -> None:
    """Saves a moderator's decision about a page, with its reasons, as a `Decision` row in the audit trail."""
    Decision.objects.create(by=staff, kind=kind, page=page, subject=str(subject)[:200], why=reasons)


def email_owner(about: Publication | Contribution, subject: str, reasons: str) -> None:
    """Emails a decision and its reasons to the primary owner of the workspace that published or contributed."""
    if isinstance(about, Publication):
        workspace, path = about.page.workspace, about.owner_url
    else:
        workspace, path = about.version.benchmark.workspace, about.version.get_absolute_url()
    context = {"subject": subject, "reasons": reasons, "url": site.origin() + path}
    workspace.mail_primary_owner(subject, render_to_string("moderation/to_owner.txt", context))


def email_moderators(case: Report | Appeal) -> None:
    """Emails every moderator a link to a report or an appeal that awaits a decision.

    The text of the report or appeal is left out of the email, and can be read only in the admin.
    """
    url = site.origin() + reverse(f"admin:moderation_{case._meta.model_name}_change", args=[case.pk])
    # The user of the local sign-in link is staff, and has no mailbox.
    for staff in User.objects.filter(is_staff=True, is_active=True).exclude(email__endswith=".invalid"):
        if staff.has_perm(PERMISSION):
            send_mail(f"[Fullbench] To decide: {case}", f"{case} awaits a decision:\n{url}\n", None, [staff.email])


def email_reporters(reports: QuerySet[Report], subject: str, reasons: str) -> None:
    """Emails a moderation decision to the people who gave an email address with these reports.

    Each email address gets one message of its own.
    """
    body = render_to_string("moderation/to_reporter.txt", {"subject": subject, "reasons": reasons})
    for email in sorted(set(reports.exclude(email="").values_list("email", flat=True))):
        send_mail(f"[Fullbench] {subject}", body, None, [email])
