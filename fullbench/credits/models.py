"""The append-only ledger, purchases through Stripe, and the base model of the jobs that cost credits."""

from typing import Any, NoReturn

from django.db import models
from django.db.models import Q

from fullbench.jobs.models import Job
from fullbench.workspaces.models import User, Workspace


class EntryQuerySet(models.QuerySet["Entry"]):
    """A queryset that refuses to update or delete, since the ledger is append-only."""

    def update(self, **fields: Any) -> NoReturn:
        raise TypeError("The ledger is append-only.")

    def delete(self) -> NoReturn:
        raise TypeError("The ledger is append-only.")


class Entry(models.Model):
    """A line of a workspace's ledger of credits. The balance is the sum of the amounts."""

    class Kind(models.TextChoices):
        GRANT = "grant"
        PURCHASE = "purchase"
        RESERVATION = "reservation"
        RELEASE = "release"
        CHARGE = "charge"

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="ledger")
    kind = models.CharField(max_length=12, choices=Kind)
    amount = models.BigIntegerField(help_text="Whole credits. Below zero takes some back.")
    subject = models.CharField(max_length=200, help_text="What it is for. The workspace can read this.")
    created_at = models.DateTimeField(auto_now_add=True)
    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")

    objects = EntryQuerySet.as_manager()

    class Meta:
        verbose_name_plural = "entries"
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["subject"], condition=Q(kind="charge"), name="one_charge_each")]

    def __str__(self) -> str:
        return f"{self.amount:+,} for {self.subject}"

    def save(self, *args: Any, **options: Any) -> None:
        if self.pk:
            raise TypeError("The ledger is append-only.")
        super().save(*args, **options)

    def delete(self, *args: Any, **options: Any) -> NoReturn:
        raise TypeError("The ledger is append-only.")


class Purchase(models.Model):
    """A workspace's order for credits through Stripe Checkout, which may be unpaid, paid or failed.

    It records the price of a credit, in US cents, at the time that the Checkout session started.
    """

    workspace = models.ForeignKey(Workspace, models.PROTECT, related_name="purchases")
    session = models.CharField(max_length=255, unique=True)
    credits = models.PositiveIntegerField()
    cents_each = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)
    created_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    entry = models.OneToOneField(Entry, models.PROTECT, null=True, help_text="Once it is paid.")
    failed_at = models.DateTimeField(null=True, help_text="When Stripe said that its payment had failed.")


class BilledJob(Job):
    """A job that costs credits. `fullbench.credits.ledger` reserves and charges them."""

    held_credits = models.PositiveIntegerField(null=True, help_text="Its share of a reservation, until it is settled.")
    is_charged = models.BooleanField(default=False)

    class Meta:
        abstract = True

    def ledger_subject(self) -> str:
        """Returns the text that identifies this job in ledger entries: its model's name, its id and its purpose.

        The text is unique to the job, so that no job can be charged for twice.
        """
        return f"{self._meta.model_name} {self.pk}, {self.purpose()}"

    def purpose(self) -> str:
        """Returns a few words that say what the job is for, to be shown in the job's ledger entries."""
        raise NotImplementedError
