"""The table of the clients that workspaces have added."""

from functools import cached_property

from django.db import models

from fullbench.jobs.models import Job
from fullbench.workspaces.models import Workspace
from sandboxes.agent_checks import CheckResult
from sandboxes.clients.manifests.client import ManifestClient, PinnedManifest


class AddedClient(Job):
    """A workspace's own client, or another version of a shipped one. Its job locks it, installs it and checks it.

    Adding a changed manifest makes another row, so that runs under way keep the one that they started with.
    """

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="added_clients")
    name = models.CharField(max_length=40)
    version = models.CharField(max_length=41)
    is_own = models.BooleanField(help_text="False for another version of a shipped client.")
    pinned = models.JSONField(help_text="A PinnedManifest. It has no lock until `digest` is set.")
    digest = models.CharField(max_length=64, blank=True)
    archive = models.CharField(max_length=64, blank=True, help_text="The stored file that holds its own files.")
    check_result = models.JSONField(null=True)

    class Meta:
        ordering = ["pk"]

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @cached_property
    def client(self) -> ManifestClient:
        return ManifestClient(PinnedManifest.model_validate(self.pinned), self.is_own)

    @property
    def result(self) -> CheckResult | None:
        """What its latest check found, or None if it has had none."""
        return CheckResult.model_validate(self.check_result) if self.check_result else None
