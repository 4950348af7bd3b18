"""Followers, forks and contributions: the rows that other people add around a page."""

from typing import Self

from django.db import models
from django.db.models import Q
from django.urls import reverse

from benchmarks.models import Benchmark
from benchmarks.runs.models import CatalogueEntry, Version
from fullbench.jobs.models import Job
from publishing.models.pages import Page, Publication
from publishing.snapshot.formats import contribution_ref


class Follower(models.Model):
    """An email address that has asked to hear of a page's new versions. It gets no news until it confirms."""

    page = models.ForeignKey(Page, models.CASCADE, related_name="followers")
    email = models.EmailField()
    asked_at = models.DateTimeField(help_text="When a confirmation was last sent.")
    confirmed_at = models.DateTimeField(null=True)
    confirm_token = models.CharField(max_length=40, unique=True)
    unsubscribe_token = models.CharField(max_length=40, unique=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["page", "email"], name="follows_once")]


class Announcement(Job):
    """A job that emails a page's followers about a new version, or emails creators about a new catalogue model."""

    publication = models.OneToOneField(Publication, models.CASCADE, null=True)
    entry = models.OneToOneField(CatalogueEntry, models.CASCADE, null=True)


class Fork(models.Model):
    """The link from a fork's benchmark to the publication, on another workspace's page, whose tasks it copies."""

    benchmark = models.OneToOneField(Benchmark, models.CASCADE)
    publication = models.ForeignKey(Publication, models.PROTECT, related_name="+")


class ContributionQuerySet(models.QuerySet["Contribution"]):
    def shown(self) -> Self:
        """Selects the contributions that are neither withdrawn nor taken down, whatever the state of their page."""
        return self.filter(withdrawn_at=None, taken_down_at=None)

    def to(self, benchmark: Benchmark) -> Self:
        """Keeps the contributions to any version of this benchmark's page."""
        return self.filter(publication__page__benchmark=benchmark)

    def live(self) -> Self:
        """Keeps the contributions that visitors can see."""
        return self.shown().filter(publication__page__in=Page.objects.live())


class Contribution(models.Model):
    """The signed results of a fork's version, attached to the publication whose tasks they were measured on.

    The row also records whether the page's creator has ranked them, and whether they are withdrawn or taken down.
    """

    publication = models.ForeignKey(Publication, models.PROTECT, related_name="contributions")
    version = models.ForeignKey(Version, models.PROTECT, related_name="contributions")
    handle = models.CharField(max_length=40, help_text="That it was signed under.")
    digest = models.CharField(max_length=64, unique=True)
    document = models.CharField(max_length=64)
    contributed_at = models.DateTimeField()
    is_ranked = models.BooleanField(default=False, help_text="By the choice of the page's creator.")
    withdrawn_at = models.DateTimeField(null=True)
    taken_down_at = models.DateTimeField(null=True)

    objects = ContributionQuerySet.as_manager()

    class Meta:
        ordering = ["pk"]
        constraints = [
            models.UniqueConstraint(fields=["version"], condition=Q(withdrawn_at=None), name="contributed_once")
        ]

    def __str__(self) -> str:
        return f"@{self.handle}'s contribution {self.ref} to {self.publication}"

    def get_absolute_url(self) -> str:
        return reverse("contribution", args=[self.publication.page.address, self.publication.number, self.ref])

    def with_siblings(self) -> ContributionQuerySet:
        """Returns everything that this contribution's workspace has contributed to the page, itself included."""
        same_workspace = Contribution.objects.filter(version__benchmark__workspace=self.version.benchmark.workspace_id)
        return same_workspace.filter(publication__page=self.publication.page_id)

    @property
    def ref(self) -> str:
        return contribution_ref(self.digest)
