"""Creator profiles, the handles that they have had, and the terms that they agree to."""

from typing import Self

from django.db import models
from django.db.models import Q
from django.urls import reverse

from fullbench.workspaces.models import User, Workspace
from publishing.models.community import Contribution
from publishing.models.pages import Page


class Terms(models.Model):
    """One edition of the terms that the operator asks creators to agree to.

    The newest row is in force. Older rows record what earlier creators agreed to.
    """

    text = models.TextField(help_text="Markdown. Those who are creators already are not asked again.")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["pk"]
        verbose_name = verbose_name_plural = "creator terms"

    def __str__(self) -> str:
        return f"Terms of {self.created_at:%Y-%m-%d}"


class CreatorQuerySet(models.QuerySet["Creator"]):
    def shown(self) -> Self:
        """Keeps the creators that have a live page or a live contribution. No other profile is public."""
        has_page = Q(workspace__in=Page.objects.live().values("workspace"))
        contributors = Contribution.objects.live().values("version__benchmark__workspace")
        return self.filter(has_page | Q(workspace__in=contributors))


class Creator(models.Model):
    """A workspace's public profile, which its pages and contributions are credited to."""

    workspace = models.OneToOneField(Workspace, models.PROTECT)
    handle = models.CharField(max_length=40, unique=True)
    name = models.CharField(max_length=100)
    link = models.URLField(blank=True)
    # The agreement to the creator terms. The local workspace needs none.
    agreed_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    agreed_at = models.DateTimeField(null=True)
    agreed_to = models.TextField(blank=True)
    hears_of_models = models.BooleanField(default=True)
    unsubscribe_token = models.CharField(max_length=40, blank=True, db_index=True, help_text="Made when first mailed.")

    objects = CreatorQuerySet.as_manager()

    def __str__(self) -> str:
        return self.handle

    def get_absolute_url(self) -> str:
        return reverse("creator", args=[self.handle])


class Handle(models.Model):
    """A handle that a creator has or once had. Signed snapshots name handles, so none is ever freed."""

    name = models.CharField(max_length=40, unique=True)
    creator = models.ForeignKey(Creator, models.PROTECT, related_name="handles")
