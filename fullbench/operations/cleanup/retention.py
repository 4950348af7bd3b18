"""Deletes the rows and files that a running site keeps adding, once they are of no more use."""

import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.db.models.functions import Now
from django_q.models import Task

from fullbench.operations.models import Worker
from fullbench.workspaces.models import Invitation

MAX_FAILED_WAKE_UPS = 100


def delete_silent_workers() -> None:
    """Deletes the rows of workers that have not reported for a day."""
    Worker.objects.filter(seen_at__lt=Now() - timedelta(days=1)).delete()


def delete_failed_wake_ups() -> None:
    """Deletes django-q2's records of failed tasks, which it would otherwise keep for ever.

    These tasks are the wake-ups that tell workers to look for jobs. The newest `MAX_FAILED_WAKE_UPS` records from the
    last week are kept.
    """
    Task.objects.filter(stopped__lt=Now() - timedelta(days=7)).delete()
    newest = list(Task.objects.order_by("-stopped").values_list("pk", flat=True)[:MAX_FAILED_WAKE_UPS])
    Task.objects.exclude(pk__in=newest).delete()


def delete_expired_sessions() -> None:
    SessionStore.clear_expired()


def delete_old_invitations() -> None:
    """Deletes the invitations that were sent more than 90 days ago."""
    Invitation.objects.filter(created_at__lt=Now() - timedelta(days=90)).delete()


def delete_old_mail_files() -> None:
    """Deletes the mail files that are more than 30 days old, on a site that writes its mail into files."""
    for path in Path(settings.DATA_DIR).glob("mail/*.log"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > timedelta(days=30).total_seconds():
                path.unlink()


SWEEP_STEPS = (
    delete_silent_workers,
    delete_failed_wake_ups,
    delete_expired_sessions,
    delete_old_invitations,
    delete_old_mail_files,
)
