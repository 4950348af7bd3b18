"""Following a page by email. Nothing here tells its caller whether an address follows."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone

from fullbench.host import site
from fullbench.mail import outbox
from fullbench.ratelimits import allowances
from publishing.models import Creator, Follower, Page

ASKS_AN_HOUR = 10
LINK_LASTS = timedelta(days=7)


def new_token() -> str:
    # Not URL-safe base64, whose last character can be one that mail readers leave out of a link.
    return secrets.token_hex(20)


def unsubscribe_url(token: str) -> str:
    return site.origin() + reverse("unsubscribe", args=[token])


def follow(page: Page, email: str, network: str) -> None:
    allowances.consume("requests to follow", network, ASKS_AN_HOUR)
    with transaction.atomic():
        # Counted apart from the row, which unsubscribing deletes.
        if allowances.consume_or_delay(_allowance(page, email), 1):
            return
        fresh = {"asked_at": timezone.now(), "confirm_token": new_token(), "unsubscribe_token": new_token()}
        follower, _ = page.followers.get_or_create(email=email, defaults=fresh)
        if follower.confirmed_at:
            return
        page.followers.filter(pk=follower.pk).update(asked_at=timezone.now())
        link = unsubscribe_url(follower.unsubscribe_token)
        confirm = site.origin() + reverse("confirm-follow", args=[follower.confirm_token])
        body = render_to_string("publishing/mail/confirm.txt", {"page": page, "confirm": confirm, "unsubscribe": link})
        outbox.enqueue([outbox.compose([email], f"Confirm that you want to follow {page.title}", body, link)])


def with_confirm_token(token: str) -> Follower | None:
    """Returns None for a link that is forged or old. One that was used finds its follower, who has confirmed."""
    recent = Follower.objects.filter(asked_at__gt=timezone.now() - LINK_LASTS)
    return recent.filter(confirm_token=token, page__in=Page.objects.live()).select_related("page").first()


def confirm(follower: Follower) -> None:
    Follower.objects.filter(pk=follower.pk, confirmed_at=None).update(confirmed_at=timezone.now())


def subscriber(token: str) -> Follower | Creator | None:
    creators = Creator.objects.filter(hears_of_models=True).exclude(unsubscribe_token="")
    return Follower.objects.filter(unsubscribe_token=token).first() or creators.filter(unsubscribe_token=token).first()


def unsubscribe(who: Follower | Creator) -> None:
    """A follower's address is forgotten."""
    if isinstance(who, Creator):
        Creator.objects.filter(pk=who.pk).update(hears_of_models=False, unsubscribe_token="")
        return
    with transaction.atomic():
        outbox.cancel_queued(who.page.topic, who.email)
        Follower.objects.filter(pk=who.pk).delete()
        # Someone who never confirmed may be the victim of a stranger's requests, so their limit stays.
        if who.confirmed_at:
            allowances.reset(_allowance(who.page, who.email))


def delete_unconfirmed() -> None:
    Follower.objects.filter(confirmed_at=None, asked_at__lt=timezone.now() - LINK_LASTS).delete()


def _allowance(page: Page, email: str) -> str:
    return f"confirmation {page.pk} {email}"
