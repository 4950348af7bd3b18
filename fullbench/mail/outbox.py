"""Queues email in the transaction that causes it, so that a message is sent only if that transaction commits."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from email.utils import make_msgid
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend
from django.db.models.functions import Now

from fullbench.jobs import lanes
from fullbench.jobs.kinds import Lane
from fullbench.jobs.models import JobState
from fullbench.mail.models import Email
from fullbench.util.text import one_line

_RETENTION = timedelta(days=30)


class QueueBackend(BaseEmailBackend):
    """The Django email backend, which queues each message for a worker to send."""

    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        enqueue(compose(list(message.to), str(message.subject), str(message.body)) for message in email_messages)
        return len(email_messages)


def compose(to: list[str], subject: str, body: str, unsubscribe: str = "", topic: str = "") -> Email:
    """Returns an unsaved `Email` to pass to `enqueue`.

    An email with a `topic` is part of a mailing, and counts as bulk mail.

    `unsubscribe` is a URL for the one-click List-Unsubscribe header.
    """
    # The id is fixed now, so that a copy that is sent again after a crash can be recognised.
    headers = {"Message-ID": make_msgid(domain=urlsplit(settings.ORIGIN).hostname or "localhost")}
    if unsubscribe:
        headers |= {"List-Unsubscribe": f"<{unsubscribe}>", "List-Unsubscribe-Post": "List-Unsubscribe=One-Click"}
    # A mail reader would decode what follows =? into any text at all.
    subject = one_line(subject).replace("=?", "= ?")
    return Email(to=to, subject=subject, body=body, headers=headers, topic=topic, is_bulk=bool(topic))


def enqueue(emails: Iterable[Email]) -> None:
    """Saves emails as jobs, and wakes the workers that send them."""
    if Email.objects.bulk_create(emails, batch_size=500):
        lanes.wake(Lane.QUICK)


def cancel_queued(topic: str, to: str = "") -> None:
    """Deletes the queued emails that have this `topic`. If `to` is given, deletes only those to that email address."""
    queued = Email.objects.filter(state=JobState.QUEUED, topic=topic)
    if to:
        queued = queued.filter(to=[to])
    queued.delete()


def delete_old_emails() -> None:
    """Deletes the rows of emails that were sent or given up more than 30 days ago."""
    Email.objects.filter(state__in=[JobState.DONE, JobState.FAILED], finished_at__lt=Now() - _RETENTION).delete()
