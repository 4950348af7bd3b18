"""The tables of rate-limit counts and of forms that have been acted on."""

from django.db import models


class Allowance(models.Model):
    """The times of the recent uses that count against one hourly rate limit, such as one network's reports."""

    key = models.CharField(max_length=64, unique=True, help_text="A keyed hash, so that no address is kept.")
    uses = models.JSONField(default=list, help_text="When, in seconds since 1970.")
    used_at = models.DateTimeField(auto_now=True, db_index=True)


class Submission(models.Model):
    """A record that a web form was submitted, so that sending the same form twice does not repeat its action.

    It holds a hash of the form's URL and fields, and the URL to which the first response redirected.
    """

    key = models.CharField(max_length=64, unique=True, help_text="A keyed hash of the address and the fields.")
    location = models.TextField(blank=True, help_text="Where the answer led. Empty while it is being acted on.")
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)
