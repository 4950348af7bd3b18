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
    page = models.ForeignKey(Page, models.CASCADE, related_name="followers")
    email = models.EmailField()
    asked_at = models.DateTimeField(help_text="When a confirmation was last sent.")
    confirmed_at = models.DateTimeField(null=True)
    confirm_token = models.CharField(max_length=40, unique=True)
    unsubscribe_token = models.CharField(max_length=40, unique=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["page", "email"], name="follows_once")]


class Announcement(Job):
    """Writes one mailing into the queue: of a version to its page's followers, or of a model to creators."""

    publication = models.OneToOneField(Publication, models.CASCADE, null=True)
    entry = models.OneToOneField(CatalogueEntry, models.CASCADE, null=True)


class Fork(models.Model):
    """A benchmark that was made to match one version of another workspace's page."""

    benchmark = models.OneToOneField(Benchmark, models.CASCADE)
    publication = models.ForeignKey(Publication, models.PROTECT, related_name="+")


class ContributionQuerySet(models.QuerySet["Contribution"]):
    def shown(self) -> Self:
        """Wherever their page is."""
        return self.filter(withdrawn_at=None, taken_down_at=None)

    def to(self, benchmark: Benchmark) -> Self:
        """To any version of its page."""
        return self.filter(publication__page__benchmark=benchmark)

    def live(self) -> Self:
        return self.shown().filter(publication__page__in=Page.objects.live())


class Contribution(models.Model):
    """A fork's version, signed, and attached to the publication that it matched."""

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
        """All that its workspace has contributed to its page."""
        theirs = Contribution.objects.filter(version__benchmark__workspace=self.version.benchmark.workspace_id)
        return theirs.filter(publication__page=self.publication.page_id)

    @property
    def ref(self) -> str:
        return contribution_ref(self.digest)
