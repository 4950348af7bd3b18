"""Release review, where the operator has turned it on."""

from django.db import transaction

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.workspaces.models import User
from moderation import decisions
from moderation.models import Decision
from publishing.actions import visibility
from publishing.models import Publication
from publishing.signing import documents


def release(staff: User, publication: Publication, why: str) -> None:
    why, facts = decisions.reasons(staff, why), documents.load_snapshot(publication).page
    with transaction.atomic():
        _hold(publication)
        visibility.release(publication, facts)
        decisions.record(staff, Decision.Kind.RELEASED, publication.page, publication, why)
        decisions.tell_owner(publication.version, f"Version {publication.number} of {publication.page} is live", why)


def decline(staff: User, publication: Publication, why: str) -> None:
    """Its creator can send the version again, in other words."""
    why = decisions.reasons(staff, why)
    with transaction.atomic():
        _hold(publication)
        publication.review, publication.declined_because = Publication.Review.DECLINED, why
        publication.save(update_fields=["review", "declined_because"])
        decisions.record(staff, Decision.Kind.DECLINED, publication.page, publication, why)
        subject = f"Version {publication.number} of {publication.page} was declined"
        decisions.tell_owner(publication.version, subject, why)


def _hold(publication: Publication) -> None:
    publication.page.lock()
    if not Publication.objects.filter(pk=publication.pk, review=Publication.Review.WAITING).exists():
        raise Refusal(Code.ALREADY_DECIDED, f"{publication} is not waiting for review.")
