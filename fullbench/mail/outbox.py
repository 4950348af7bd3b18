"""Mail is written down in the transaction that causes it, and a worker sends it."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from email.utils import make_msgid
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend
from django.db.models.functions import Now

from fullbench.jobs import lanes
from fullbench.jobs.models import JobState
from fullbench.mail.models import Email
from fullbench.util.text import one_line


class Queue(BaseEmailBackend):
    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        enqueue(compose(list(each.to), str(each.subject), str(each.body)) for each in email_messages)
        return len(email_messages)


def compose(to: list[str], subject: str, body: str, unsubscribe: str = "", topic: str = "") -> Email:
    """Its id is fixed now, so that a copy that is sent again after a crash can be told for one."""
    headers = {"Message-ID": make_msgid(domain=urlsplit(settings.ORIGIN).hostname or "localhost")}
    if unsubscribe:
        headers |= {"List-Unsubscribe": f"<{unsubscribe}>", "List-Unsubscribe-Post": "List-Unsubscribe=One-Click"}
    # A mail reader would decode what follows =? into any text at all.
    subject = one_line(subject).replace("=?", "= ?")
    return Email(to=to, subject=subject, body=body, headers=headers, topic=topic, is_bulk=bool(topic))


def enqueue(letters: Iterable[Email]) -> None:
    if Email.objects.bulk_create(letters, batch_size=500):
        lanes.wake("quick")


def cancel_queued(topic: str, to: str = "") -> None:
    """Drops what is still waiting of a mailing, or only its letter to one address."""
    Email.objects.filter(state=JobState.QUEUED, topic=topic, **({"to": [to]} if to else {})).delete()


def forget_old() -> None:
    Email.objects.filter(
        state__in=[JobState.DONE, JobState.FAILED], finished_at__lt=Now() - timedelta(days=30)
    ).delete()
