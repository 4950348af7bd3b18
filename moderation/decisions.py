"""What all staff actions share: the permission, the record of who, when and why, and the emails."""

from django.core.mail import send_mail
from django.db.models import QuerySet
from django.template.loader import render_to_string
from django.urls import reverse

from benchmarks.runs.models import Version
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.util.text import sanitize
from fullbench.workspaces.models import User
from moderation.models import Appeal, Decision, Report
from publishing.models import Page

PERMISSION = "moderation.decide"


def reasons(staff: User, typed: str) -> str:
    """Refuses anyone who is not a moderator, and a decision with no reasons."""
    if not (staff.is_staff and staff.has_perm(PERMISSION)):
        raise Refusal(Code.ROLE_REQUIRED, "Only a moderator can do that.")
    if not 10 <= len(why := sanitize(typed).strip()) <= 4000:
        raise Refusal(Code.BAD_REASON, f"Give the reasons in 10 to 4,000 characters. These have {len(why):,}.")
    return why


def record(staff: User, kind: Decision.Kind, page: Page, subject: object, why: str) -> None:
    Decision.objects.create(by=staff, kind=kind, page=page, subject=str(subject)[:200], why=why)


def tell_owner(version: Version, subject: str, why: str) -> None:
    """The primary owner of the version's workspace."""
    context = {"subject": subject, "why": why, "url": site.origin() + version.get_absolute_url()}
    version.benchmark.workspace.mail_primary_owner(subject, render_to_string("moderation/to_owner.txt", context))


def tell_moderators(case: Report | Appeal) -> None:
    """Says that a case awaits them. What its writer typed stays in the admin."""
    url = site.origin() + reverse(f"admin:moderation_{case._meta.model_name}_change", args=[case.pk])
    # The user of the local sign-in link is staff, and has no mailbox.
    for staff in User.objects.filter(is_staff=True, is_active=True).exclude(email__endswith=".invalid"):
        if staff.has_perm(PERMISSION):
            send_mail(f"[Fullbench] To decide: {case}", f"{case} awaits a decision:\n{url}\n", None, [staff.email])


def tell_reporters(reports: QuerySet[Report], subject: str, why: str) -> None:
    """Each once, and none sees another's address."""
    body = render_to_string("moderation/to_reporter.txt", {"subject": subject, "why": why})
    for email in sorted(set(reports.exclude(email="").values_list("email", flat=True))):
        send_mail(f"[Fullbench] {subject}", body, None, [email])
