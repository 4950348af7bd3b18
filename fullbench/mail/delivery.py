"""The job that sends one email: by SMTP, or into a file in the data folder if the site has no mail server."""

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

RETRY_PERIOD = timedelta(days=5)


def send(email: Email) -> RecordResult:
    """Sends an email by SMTP, or writes it into the data folder's `mail/` if the site has no mail server.

    Returns a function that erases the email's body and headers, to be called when the job is marked done. A temporary
    failure is retried for five days, and a permanent failure fails the job.
    """
    connection = _connection()
    try:
        connection.open()
        EmailMessage(email.subject, email.body, to=email.to, headers=email.headers, connection=connection).send()
    except OSError as error:
        raise _handle_failure(email, error) from error
    finally:
        # Once the server has taken the message, a failure to disconnect is no reason to send it again.
        with suppress(OSError):
            connection.close()
    return lambda: _erase_content(email)


def give_up(email: Email) -> None:
    """Logs an error for an email whose job has failed for good, and erases the email's body and headers."""
    logger.error("Email %s was not sent. %s", email.pk, email.error)
    _erase_content(email)


def _handle_failure(email: Email, error: OSError) -> Exception:
    """Returns the exception that fails or postpones the job of an email that could not be sent.

    If the failure is the mail server's and not this message's, all bulk mail that is due is postponed too.
    """
    message = f"The mail server did not take it: {error}"
    smtp_code = _code_about_this_message(error)
    is_permanent = smtp_code is not None and smtp_code >= 500
    if is_permanent or timezone.now() - email.created_at > RETRY_PERIOD:
        return Refusal(Code.NOT_SENT, message)
    retry_at = timezone.now() + timedelta(seconds=min(5 * 2 ** min(email.faults, 10), 300))
    if smtp_code is None:
        JobQuerySet[Email](Email).due().filter(is_bulk=True).update(not_before=retry_at)
    return Postponed(message, retry_at)


def _code_about_this_message(error: OSError) -> int | None:
    """Returns the SMTP status code if the mail server rejected this message's recipients or content.

    Returns None for a failure that any other message would have met too, such as a server that is down.
    """
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return min(code for code, _ in error.recipients.values())
    return error.smtp_code if isinstance(error, smtplib.SMTPDataError) else None


def _erase_content(email: Email) -> None:
    Email.objects.filter(pk=email.pk).update(body="", headers={})


def _connection() -> BaseEmailBackend:
    server = settings.MAIL
    if not server:
        return filebased.EmailBackend(file_path=str(settings.DATA_DIR / "mail"))
    if server.get("EMAIL_USE_SSL"):
        default_port = 465
    elif server.get("EMAIL_USE_TLS"):
        default_port = 587
    else:
        default_port = 25
    return smtp.EmailBackend(
        host=server.get("EMAIL_HOST"),
        port=server.get("EMAIL_PORT") or default_port,
        username=server.get("EMAIL_HOST_USER"),
        password=server.get("EMAIL_HOST_PASSWORD"),
        use_tls=server.get("EMAIL_USE_TLS"),
        use_ssl=server.get("EMAIL_USE_SSL"),
        timeout=30,
    )
