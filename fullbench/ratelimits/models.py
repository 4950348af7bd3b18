"""The tables of rate-limit counts and of forms that have been acted on."""

from django.db import models


class Allowance(models.Model):
    """The recent uses that count against one rate limit."""

    key = models.CharField(max_length=64, unique=True, help_text="A keyed hash, so that no address is kept.")
    uses = models.JSONField(default=list, help_text="When, in seconds since 1970.")
    used_at = models.DateTimeField(auto_now=True, db_index=True)


class Submission(models.Model):
    """A form that was sent and acted on, kept so that it is not acted on again."""

    key = models.CharField(max_length=64, unique=True, help_text="A keyed hash of the address and the fields.")
    location = models.TextField(blank=True, help_text="Where the answer led. Empty while it is being acted on.")
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
