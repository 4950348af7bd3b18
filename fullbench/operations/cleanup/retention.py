"""Removes the rows and files that a running site keeps adding, once they are of no more use."""

import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.db.models.functions import Now
from django_q.models import Task

from fullbench.workspaces.models import Invitation

MOST_FAILED_WAKE_UPS = 100
_WAKE_UPS_KEPT = timedelta(days=7)
_INVITATIONS_KEPT = timedelta(days=90)
_MAIL_KEPT = timedelta(days=30)


def forget_failed_wake_ups() -> None:
    """The queue keeps a row for each wake-up that raised an error, and never removes one itself."""
    Task.objects.filter(stopped__lt=Now() - _WAKE_UPS_KEPT).delete()
    newest = list(Task.objects.order_by("-stopped").values_list("pk", flat=True)[:MOST_FAILED_WAKE_UPS])
    Task.objects.exclude(pk__in=newest).delete()


def forget_expired_sessions() -> None:
    SessionStore.clear_expired()


def forget_old_invitations() -> None:
    Invitation.objects.filter(created_at__lt=Now() - _INVITATIONS_KEPT).delete()


def remove_old_mail_files() -> None:
    """A site with no mail server writes each message into a file."""
    for message in Path(settings.DATA_DIR).glob("mail/*.log"):
        with suppress(FileNotFoundError):
            if time.time() - message.stat().st_mtime > _MAIL_KEPT.total_seconds():
                message.unlink()


CHORES = (forget_failed_wake_ups, forget_expired_sessions, forget_old_invitations, remove_old_mail_files)
