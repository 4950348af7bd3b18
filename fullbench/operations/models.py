"""The tables of workers, of the secret key's fingerprint, and of deletions that each host's cache must follow."""

import uuid
from datetime import timedelta
from typing import Self

from django.db import models
from django.db.models.functions import Now

# A worker that has not reported for this long counts as silent.
SILENT_AFTER = timedelta(seconds=45)


class WorkerQuerySet(models.QuerySet["Worker"]):
    def live(self) -> Self:
        """Selects the workers that have reported their status within the last 45 seconds (SILENT_AFTER)."""
        return self.filter(seen_at__gt=Now() - SILENT_AFTER)


class Worker(models.Model):
    """The latest status that one `fullbench worker` process reported: its slots, abilities and running jobs.

    It is used only for monitoring, since leases decide which worker has a job.
    """

    id = models.UUIDField(primary_key=True)
    name = models.CharField(max_length=200)
    version = models.CharField(max_length=40)
    slots = models.PositiveIntegerField()
    abilities = models.JSONField()
    # The names of its running jobs, by lane.
    jobs = models.JSONField()
    is_draining = models.BooleanField()
    started_at = models.DateTimeField(auto_now_add=True)
    seen_at = models.DateTimeField()

    objects = WorkerQuerySet.as_manager()

    class Meta:
        ordering = ["name", "started_at"]
        verbose_name_plural = "workers and queue"
        default_permissions = ["view"]

    def __str__(self) -> str:
        return self.name


class SecretKeyFingerprint(models.Model):
    """The single row that holds a hash of the Django secret key that the site last used.

    It lets Fullbench notice that the key has been lost or changed.
    """

    fingerprint = models.CharField(max_length=64, blank=True, help_text="Empty for a key from before this table.")

    class Meta:
        default_permissions = ()


class Deletion(models.Model):
    """A record that a benchmark was deleted, which tells each machine to remove the benchmark from its cache.

    The record is kept, since a machine that is offline may come back at any time.
    """

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    cache_user = models.CharField(max_length=64, help_text="The name under which caches recorded the benchmark.")
    repository = models.TextField()
    workspace_number = models.BigIntegerField()
    packs = models.JSONField(help_text="The digests of the git packs that no other benchmark has.")
    has_unrecorded_entries = models.BooleanField(help_text="It was made before caches recorded their users.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        default_permissions = ()
