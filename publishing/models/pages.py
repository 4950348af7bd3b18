"""Public pages, and the signed versions that are published on them."""

import uuid
from enum import StrEnum
from typing import Self

from django.db import models
from django.db.models import Exists, OuterRef
from django.urls import reverse

from benchmarks.models import Benchmark
from benchmarks.runs.models import Version
from benchmarks.suites.models import Suite
from fullbench.workspaces.models import Workspace

# What a page can be of.
Subject = Benchmark | Suite


def subject_fields(subject: Subject) -> dict[str, Subject]:
    """Returns the column that names a benchmark or a suite, in a row that may belong to either."""
    return {"suite" if isinstance(subject, Suite) else "benchmark": subject}


class PageQuerySet(models.QuerySet["Page"]):
    def of(self, subject: Subject) -> Self:
        return self.filter(**subject_fields(subject))

    def live(self) -> Self:
        """Keeps the pages that visitors can see: released, and neither withdrawn nor taken down."""
        released = Exists(Publication.objects.released().filter(page=OuterRef("pk")))
        return self.filter(released, withdrawn_at=None, taken_down_at=None)

    def taken_down(self) -> Self:
        return self.exclude(taken_down_at=None)


class Page(models.Model):
    """A benchmark's or a suite's public page at /b/ADDRESS. It shows the newest of its released publications."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="+")
    # Exactly one of these is set.
    benchmark = models.OneToOneField(Benchmark, models.PROTECT, null=True)
    suite = models.OneToOneField(Suite, models.PROTECT, null=True)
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
    def subject(self) -> Subject:
        subject = self.benchmark or self.suite
        assert subject
        return subject

    @property
    def mail_topic(self) -> str:
        """The topic under which mail to the page's followers is queued, so that it can be cancelled."""
        return f"page {self.pk}"

    def is_live(self) -> bool:
        return Page.objects.live().filter(pk=self.pk).exists()

    def lock(self) -> None:
        """Locks the row of the page's benchmark or suite until the transaction ends, and reloads the page."""
        self.subject.lock()
        self.refresh_from_db()

    def change(self, **fields: object) -> None:
        """Saves the given fields of the page, and invalidates every server's cached copy of it.

        Call it after any change that visitors can see, even if no field changes.
        """
        Page.objects.filter(pk=self.pk).update(stamp=uuid.uuid4(), **fields)
        self.refresh_from_db()


class PublicationQuerySet(models.QuerySet["Publication"]):
    def released(self) -> Self:
        """Keeps the publications that staff have released, or that needed no review."""
        return self.filter(review=Publication.Review.RELEASED)

    def not_declined(self) -> Self:
        return self.exclude(review=Publication.Review.DECLINED)

    def live(self) -> Self:
        """Keeps the publications that visitors can see."""
        return self.released().filter(page__in=Page.objects.live())

    def newest(self) -> Self:
        """Keeps the newest released publication of each page."""
        later = Publication.objects.released().filter(page=OuterRef("page"), number__gt=OuterRef("number"))
        return self.filter(~Exists(later))

    def for_listing(self) -> Self:
        """Sorts publications newest first, and loads each publication's source and creator in the same query."""
        related = self.select_related("page__benchmark__source", "page__workspace__creator")
        return related.order_by("-published_at", "-pk")


class PublicationState(StrEnum):
    """The state of a publication as commands and tools report it, which depends on its review and on its page."""

    LIVE = "live"
    WAITING = "waiting"
    DECLINED = "declined"
    WITHDRAWN = "withdrawn"
    TAKEN_DOWN = "taken_down"


class Publication(models.Model):
    """One version of a benchmark or a suite as published: its signed snapshot's digest, and its staff review state.

    The snapshot itself is in the store, and never changes once it is released. The row also holds copies of the title,
    the conclusion and the entrants' names, for lists and the search.
    """

    class Review(models.TextChoices):
        RELEASED = "", "released"
        WAITING = "waiting", "waiting for review"
        DECLINED = "declined", "declined"

    page = models.ForeignKey(Page, models.PROTECT, related_name="publications")
    # A suite's publication has `members` instead.
    version = models.OneToOneField(Version, models.PROTECT, null=True)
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
    def owner_url(self) -> str:
        """The address of the signed-in page on which its workspace sees it."""
        return (self.version or self.page.subject).get_absolute_url()

    @property
    def is_released(self) -> bool:
        return self.review == Publication.Review.RELEASED

    @property
    def state(self) -> PublicationState:
        if not self.is_released:
            return PublicationState(self.review)
        if self.page.taken_down_at:
            return PublicationState.TAKEN_DOWN
        if self.page.withdrawn_at:
            return PublicationState.WITHDRAWN
        return PublicationState.LIVE


class PublishedMember(models.Model):
    """The signed snapshot of one member in a suite's publication."""

    publication = models.ForeignKey(Publication, models.CASCADE, related_name="members")
    version = models.ForeignKey(Version, models.PROTECT, related_name="+")
    name = models.CharField(max_length=40)
    digest = models.CharField(max_length=64, help_text="Of the snapshot, as it is signed.")
    document = models.CharField(max_length=64, help_text="The stored file that holds it with its signature.")

    class Meta:
        ordering = ["pk"]


class Appearance(models.Model):
    """A copy of a real model's result on one publication's leaderboard, for the public web page about that model."""

    publication = models.ForeignKey(Publication, models.CASCADE, related_name="appearances")
    model = models.CharField(max_length=200, db_index=True)
    line = models.JSONField()

    class Meta:
        ordering = ["pk"]
