"""The job that sends one message."""

import logging
import smtplib
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.core.mail import EmailMessage
from django.core.mail.backends import filebased, smtp
from django.core.mail.backends.base import BaseEmailBackend
from django.utils import timezone

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.jobs.kinds import Postponed, RecordResult
from fullbench.jobs.models import JobQuerySet
from fullbench.mail.models import Email

logger = logging.getLogger(__name__)

_PATIENCE = timedelta(days=5)


def work(email: Email) -> RecordResult:
    connection = _connection()
    try:
        connection.open()
        EmailMessage(email.subject, email.body, to=email.to, headers=email.headers, connection=connection).send()
    except OSError as error:
        raise _not_sent(email, error) from error
    finally:
        # Once the server has taken it, a failed goodbye is no reason to send it again.
        with suppress(OSError):
            connection.close()
    return lambda: _erase(email)


def give_up(email: Email) -> None:
    logger.error("Email %s was not sent. %s", email.pk, email.error)
    _erase(email)


def _not_sent(email: Email, error: OSError) -> Exception:
    message, code = f"The mail server did not take it: {error}", _code_for_this_one(error)
    if (code or 0) >= 500 or timezone.now() - email.created_at > _PATIENCE:
        return Refusal(Code.NOT_SENT, message)
    until = timezone.now() + timedelta(seconds=min(5 * 2 ** min(email.faults, 10), 300))
    if code is None:
        # The server is away, so the rest of a mailing need not find that out one by one.
        JobQuerySet[Email](Email).due().filter(is_bulk=True).update(not_before=until)
    return Postponed(message, until)


def _code_for_this_one(error: OSError) -> int | None:
    """None if any other message would have fared the same."""
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return min(code for code, _ in error.recipients.values())
    return error.smtp_code if isinstance(error, smtplib.SMTPDataError) else None


def _erase(email: Email) -> None:
    Email.objects.filter(pk=email.pk).update(body="", headers={})


def _connection() -> BaseEmailBackend:
    if not settings.MAIL:
        return filebased.EmailBackend(file_path=str(settings.DATA_DIR / "mail"))
    names = ("HOST", "PORT", "HOST_USER", "HOST_PASSWORD", "USE_TLS", "USE_SSL")
    host, port, user, password, tls, ssl = (settings.MAIL.get(f"EMAIL_{name}") for name in names)
    return smtp.EmailBackend(host, port or (465 if ssl else 587 if tls else 25), user, password, tls, False, ssl, 30)
