"""Lets people follow a page by email, confirm, and unsubscribe.

No function reveals whether an email address follows a page.
"""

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

MAX_REQUESTS_PER_HOUR = 10
CONFIRMATION_LIFETIME = timedelta(days=7)


def new_token() -> str:
    # Not URL-safe base64, whose last character can be one that mail readers leave out of a link.
    return secrets.token_hex(20)


def unsubscribe_url(token: str) -> str:
    return site.origin() + reverse("unsubscribe", args=[token])


def follow(page: Page, email: str, network: str) -> None:
    """Records an email address as an unconfirmed follower of a page, and emails it a confirmation link.

    Nothing is sent if that email address already follows the page, or was sent a link within the last hour. `network`
    identifies the client's IP network, which is refused after ten requests in an hour.
    """
    allowances.consume("requests to follow", network, MAX_REQUESTS_PER_HOUR)
    with transaction.atomic():
        # The hourly limit is not kept on the follower's row, since unsubscribing deletes that.
        if allowances.consume_or_delay(_confirmation_limit_key(page, email), 1):
            return
        defaults = {"asked_at": timezone.now(), "confirm_token": new_token(), "unsubscribe_token": new_token()}
        follower, _ = page.followers.get_or_create(email=email, defaults=defaults)
        if follower.confirmed_at:
            return
        page.followers.filter(pk=follower.pk).update(asked_at=timezone.now())
        _send_confirmation(page, follower)


def find_by_confirm_token(token: str) -> Follower | None:
    """Returns the follower whose confirmation link has this token, even if the link has been used.

    Returns None if the token is unknown, if the link was last sent over seven days ago, or if the page is not live.
    """
    recent = Follower.objects.filter(asked_at__gt=timezone.now() - CONFIRMATION_LIFETIME)
    return recent.filter(confirm_token=token, page__in=Page.objects.live()).select_related("page").first()


def confirm(follower: Follower) -> None:
    Follower.objects.filter(pk=follower.pk, confirmed_at=None).update(confirmed_at=timezone.now())


def find_subscriber(token: str) -> Follower | Creator | None:
    """Returns the follower or the creator whose unsubscribe link has this token."""
    creators = Creator.objects.filter(hears_of_models=True).exclude(unsubscribe_token="")
    return Follower.objects.filter(unsubscribe_token=token).first() or creators.filter(unsubscribe_token=token).first()


def unsubscribe(subscriber: Follower | Creator) -> None:
    """Stops the announcement emails to a creator or a follower. A follower's email address is deleted."""
    if isinstance(subscriber, Creator):
        Creator.objects.filter(pk=subscriber.pk).update(hears_of_models=False, unsubscribe_token="")
        return
    with transaction.atomic():
        outbox.cancel_queued(subscriber.page.mail_topic, subscriber.email)
        Follower.objects.filter(pk=subscriber.pk).delete()
        # Someone who never confirmed may be the victim of a stranger's requests, so their limit stays.
        if subscriber.confirmed_at:
            allowances.reset(_confirmation_limit_key(subscriber.page, subscriber.email))


def delete_unconfirmed() -> None:
    """Deletes the page followers who did not confirm their email address within seven days of being sent the link."""
    Follower.objects.filter(confirmed_at=None, asked_at__lt=timezone.now() - CONFIRMATION_LIFETIME).delete()


def _send_confirmation(page: Page, follower: Follower) -> None:
    context = {
        "page": page,
        "confirm_url": site.origin() + reverse("confirm-follow", args=[follower.confirm_token]),
        "unsubscribe_url": unsubscribe_url(follower.unsubscribe_token),
    }
    body = render_to_string("publishing/mail/confirm.txt", context)
    subject = f"Confirm that you want to follow {page.title}"
    outbox.enqueue([outbox.compose([follower.email], subject, body, unsubscribe_url(follower.unsubscribe_token))])


def _confirmation_limit_key(page: Page, email: str) -> str:
    return f"confirmation {page.pk} {email}"
