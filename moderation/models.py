"""The tables of reports, takedowns and appeals, and the audit trail of staff decisions."""

from django.db import models
from django.db.models import Q

from fullbench.workspaces.models import User
from publishing.models import Contribution, Page, Publication


class Category(models.TextChoices):
    """The reason for a report or a takedown."""

    COPYRIGHT = "copyright"
    TRADEMARK = "trademark"
    PRIVACY = "privacy"
    DEFAMATION = "defamation"
    ILLEGAL = "illegal", "Illegal content"
    SPAM = "spam"
    DISPUTED = "disputed", "Disputed result (for model providers)"
    OTHER = "other"


class Case(models.Model):
    """The base model of a report or a takedown, which is about a page or one contribution to it."""

    page = models.ForeignKey(Page, models.PROTECT, related_name="+")
    contribution = models.ForeignKey(Contribution, models.PROTECT, null=True, related_name="+")
    category = models.CharField(max_length=20, choices=Category)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        abstract = True

    @property
    def subject(self) -> str:
        """The words that name the reported or taken-down page or contribution, for use within a sentence."""
        return str(self.contribution or f"the page {self.page}")


class Takedown(Case):
    """A decision by staff to hide a page or a contribution. It is in force until `lifted_at` is set."""

    reasons = models.TextField()
    lifted_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-pk"]
        default_permissions = ["view"]
        constraints = [
            models.UniqueConstraint(
                fields=["page"], condition=Q(lifted_at=None, contribution=None), name="one_takedown_a_page"
            ),
            models.UniqueConstraint(
                fields=["contribution"], condition=Q(lifted_at=None), name="one_takedown_a_contribution"
            ),
        ]

    def __str__(self) -> str:
        return f"Takedown of {self.subject}"

    @property
    def document(self) -> Contribution | Publication:
        """The taken-down contribution, or else the latest released publication of the taken-down page."""
        return self.contribution or self.page.publications.released().latest("number")


class Report(Case):
    """A complaint about a page or a contribution, which anyone can file."""

    class State(models.TextChoices):
        OPEN = "open"
        DISMISSED = "dismissed"
        UPHELD = "upheld", "Led to a takedown"

    description = models.TextField()
    email = models.EmailField(blank=True, help_text="Never shown to the page's owner.")
    state = models.CharField(max_length=10, choices=State, default=State.OPEN, db_index=True)
    takedown = models.ForeignKey(Takedown, models.PROTECT, null=True, related_name="reports")

    class Meta:
        ordering = ["pk"]
        default_permissions = ["view"]

    def __str__(self) -> str:
        return f"Report {self.pk}, of {self.subject}"


class Appeal(models.Model):
    """An owner's request that staff lift a takedown."""

    class State(models.TextChoices):
        OPEN = "open"
        UPHELD = "upheld", "The takedown was upheld"
        RESTORED = "restored"

    takedown = models.ForeignKey(Takedown, models.PROTECT, related_name="appeals")
    text = models.TextField()
    created_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)
    state = models.CharField(max_length=10, choices=State, default=State.OPEN)
    answer = models.TextField(blank=True)

    class Meta:
        ordering = ["pk"]
        default_permissions = ["view"]
        constraints = [models.UniqueConstraint(fields=["takedown"], condition=Q(state="open"), name="one_open_appeal")]

    def __str__(self) -> str:
        return f"Appeal {self.pk}, for {self.takedown.subject}"


class Decision(models.Model):
    """An entry in the audit trail of what staff did. It is never changed or deleted."""

    class Kind(models.TextChoices):
        RELEASED = "released", "released a version"
        DECLINED = "declined", "declined a version"
        DISMISSED = "dismissed", "dismissed a report"
        TOOK_DOWN = "took_down", "took down"
        UPHELD = "upheld", "upheld a takedown"
        RESTORED = "restored", "restored"

    by = models.ForeignKey(User, models.PROTECT, related_name="+")
    at = models.DateTimeField(auto_now_add=True)
    kind = models.CharField(max_length=20, choices=Kind)
    page = models.ForeignKey(Page, models.PROTECT, related_name="+")
    subject = models.CharField(max_length=200)
    why = models.TextField()

    class Meta:
        ordering = ["-pk"]
        default_permissions = ["view"]
        permissions = [("decide", "Can review, dismiss, take down and restore")]

    def __str__(self) -> str:
        return f"{self.by} {self.get_kind_display()}: {self.subject}"
