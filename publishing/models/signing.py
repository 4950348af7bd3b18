"""The site's public keys, and the entries of its publication log."""

from django.db import models


class PublicKey(models.Model):
    """The public half of a signing key of this site. It is kept when retired, so that old snapshots still verify."""

    key_id = models.CharField(max_length=64, unique=True)
    public_key = models.CharField(max_length=64)
    retired = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]


class LogEntry(models.Model):
    """A signed entry of the publication log. It is never changed or deleted."""

    number = models.PositiveIntegerField(primary_key=True)
    subject = models.CharField(max_length=64, db_index=True, help_text="The digest of what it is about.")
    document = models.JSONField()

    class Meta:
        ordering = ["number"]
