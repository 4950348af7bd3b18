import uuid
from typing import Self

from django.db import models
from django.db.models import Exists, OuterRef
from django.urls import reverse

from benchmarks.models import Benchmark
from benchmarks.runs.models import Version


class PageQuerySet(models.QuerySet["Page"]):
    def live(self) -> Self:
        released = Exists(Publication.objects.released().filter(page=OuterRef("pk")))
        return self.filter(released, withdrawn_at=None, taken_down_at=None)


class Page(models.Model):
    benchmark = models.OneToOneField(Benchmark, models.PROTECT)
    address = models.CharField(max_length=40, unique=True)
    title = models.CharField(max_length=120)
    description = models.TextField(blank=True)
    withdrawn_at = models.DateTimeField(null=True)
    taken_down_at = models.DateTimeField(null=True, help_text="By staff.")
    stamp = models.UUIDField(default=uuid.uuid4, help_text="Servers keep what they have drawn until this changes.")

    objects = PageQuerySet.as_manager()

    def __str__(self) -> str:
        return self.address

    def get_absolute_url(self) -> str:
        return reverse("page", args=[self.address])

    @property
    def topic(self) -> str:
        """Of the mail to its followers."""
        return f"page {self.pk}"

    def is_live(self) -> bool:
        return Page.objects.live().filter(pk=self.pk).exists()

    def lock(self) -> None:
        """Makes changes to it take turns, until the transaction ends."""
        self.benchmark.lock()
        self.refresh_from_db()

    def change(self, **fields: object) -> None:
        """Call it whenever anything that visitors see of the page changes."""
        Page.objects.filter(pk=self.pk).update(stamp=uuid.uuid4(), **fields)
        self.refresh_from_db()


class PublicationQuerySet(models.QuerySet["Publication"]):
    def released(self) -> Self:
        return self.filter(review="")

    def live(self) -> Self:
        return self.released().filter(page__in=Page.objects.live())

    def newest(self) -> Self:
        """Of each page."""
        later = Publication.objects.released().filter(page=OuterRef("page"), number__gt=OuterRef("number"))
        return self.filter(~Exists(later))

    def listed(self) -> Self:
        return self.select_related("page__benchmark__source", "page__benchmark__workspace__creator").order_by(
            "-published_at", "-pk"
        )


class Publication(models.Model):
    """One version's signed snapshot. Once it is released, it never changes."""

    class Review(models.TextChoices):
        RELEASED = "", "released"
        WAITING = "waiting", "waiting for review"
        DECLINED = "declined", "declined"

    page = models.ForeignKey(Page, models.PROTECT, related_name="publications")
    version = models.OneToOneField(Version, models.PROTECT)
    number = models.PositiveIntegerField()
    digest = models.CharField(max_length=64, unique=True, help_text="Of the snapshot, as it is signed.")
    document = models.CharField(max_length=64, help_text="The stored file that holds it with its signature.")
    is_demo = models.BooleanField()
    published_at = models.DateTimeField()
    review = models.CharField(max_length=10, choices=Review, blank=True, default="")
    declined_because = models.TextField(blank=True)
    # Copied from its leaderboard, so that a list need not read any snapshot.
    title = models.CharField(max_length=120, blank=True)
    conclusion = models.TextField(blank=True)
    tasks = models.PositiveIntegerField(default=0)
    is_small = models.BooleanField(default=False)
    entrant_names = models.TextField(blank=True, db_default="", help_text="One a line, for the search.")

    objects = PublicationQuerySet.as_manager()

    class Meta:
        ordering = ["number"]

    def __str__(self) -> str:
        return f"{self.page}, version {self.number}"

    def get_absolute_url(self) -> str:
        return reverse("page", args=[self.page.address, self.number])

    @property
    def state(self) -> str:
        page = self.page
        return self.review or ("taken_down" if page.taken_down_at else "withdrawn" if page.withdrawn_at else "live")


class Appearance(models.Model):
    """A real model's line on a leaderboard, copied for that model's page."""

    publication = models.ForeignKey(Publication, models.CASCADE, related_name="appearances")
    model = models.CharField(max_length=200, db_index=True)
    line = models.JSONField()

    class Meta:
        ordering = ["pk"]
