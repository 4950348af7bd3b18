"""Lets staff release or decline a version, on a site where FULLBENCH_RELEASE_REVIEW is on."""

from django.db import transaction

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces.models import User
from moderation import decisions
from moderation.models import Decision
from publishing.actions import visibility
from publishing.models import Publication
from publishing.signing import documents


def release(staff: User, publication: Publication, reasons: str) -> None:
    """Makes a version that is waiting for review public, and emails its owner."""
    reasons = decisions.authorize(staff, reasons)
    page_details = documents.load_page_snapshot(publication).page
    with transaction.atomic():
        _lock_waiting_publication(publication)
        visibility.release(publication, page_details)
        decisions.record(staff, Decision.Kind.RELEASED, publication.page, publication, reasons)
        subject = f"Version {publication.number} of {publication.page} is live"
        decisions.email_owner(publication, subject, reasons)


def decline(staff: User, publication: Publication, reasons: str) -> None:
    """Declines a version that is waiting for staff review, so that the version is not published.

    The benchmark's owner can reword the publication and submit it again.
    """
    reasons = decisions.authorize(staff, reasons)
    with transaction.atomic():
        _lock_waiting_publication(publication)
        publication.review = Publication.Review.DECLINED
        publication.declined_because = reasons
        publication.save(update_fields=["review", "declined_because"])
        decisions.record(staff, Decision.Kind.DECLINED, publication.page, publication, reasons)
        subject = f"Version {publication.number} of {publication.page} was declined"
        decisions.email_owner(publication, subject, reasons)


def _lock_waiting_publication(publication: Publication) -> None:
    publication.page.lock()
    if not Publication.objects.filter(pk=publication.pk, review=Publication.Review.WAITING).exists():
        raise Refusal(Code.ALREADY_DECIDED, f"{publication} is not waiting for review.")
