"""The table of queued and sent email."""

from django.db import models

from fullbench.jobs.models import Job


class Email(Job):
    """An email, and the job that sends it."""

    to = models.JSONField()
    subject = models.TextField()
    body = models.TextField(blank=True, help_text="Erased once it is sent, since it may hold a link that signs in.")
    headers = models.JSONField(default=dict)
    # The last two fields are set only on the messages of a mailing to many people.
    is_bulk = models.BooleanField(default=False, help_text="Bulk mail waits behind mail that someone is waiting for.")
    topic = models.CharField(max_length=60, blank=True, help_text="Names the mailing, so that it can be cancelled.")

    class Meta:
        indexes = [models.Index(fields=["state", "is_bulk", "id"], name="mail_in_turn")]
