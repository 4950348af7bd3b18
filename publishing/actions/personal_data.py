"""Exports and erases the personal data that publishing holds, when a person downloads or deletes theirs."""

from typing import Any

from django.db.models import F, Q

from fullbench.accounts.deletion import redact_addresses
from fullbench.workspaces.models import Member, User, Workspace
from publishing.models import Contribution, Creator, Follower, Page, Publication, Refresh, RefreshSchedule


def account_data(user: User) -> dict[str, Any]:
    """Returns the section of a person's data download that lists the pages followed by any of their email addresses."""
    follows = Follower.objects.filter(email__in=user.addresses())
    return {"pages_followed": follows.values("email", "confirmed_at", address=F("page__address"))}


def workspace_data(workspace: Workspace) -> dict[str, Any]:
    """Returns the sections of a data download with a workspace's creator profile, publications and contributions."""
    profiles = Creator.objects.filter(workspace=workspace)
    publications = Publication.objects.filter(page__workspace=workspace)
    contributions = Contribution.objects.filter(version__benchmark__workspace=workspace)
    return {
        "creator_profile": profiles.values("handle", "name", "link", "agreed_at", "agreed_to").first(),
        "publications": publications.values("number", "title", "digest", "published_at", address=F("page__address")),
        "contributions": contributions.values(
            "digest", "contributed_at", "withdrawn_at", address=F("publication__page__address")
        ),
    }


def erase_workspace(owner: Member) -> None:
    """Erases the personal details in the creator profile of a workspace that is being deleted.

    It also deletes the workspace's publications that were never released to visitors, and marks its pages as changed.
    The profile's handle stays taken, and replaces its name.
    """
    publications = Publication.objects.filter(page__workspace=owner.workspace)
    publications.exclude(review=Publication.Review.RELEASED).delete()
    Creator.objects.filter(workspace=owner.workspace).update(
        name=F("handle"), link="", agreed_by=None, hears_of_models=False, unsubscribe_token=""
    )
    for page in Page.objects.filter(workspace=owner.workspace):
        page.change()
    for model in (Refresh, RefreshSchedule):
        model.objects.filter(Q(benchmark__workspace=owner.workspace) | Q(suite__workspace=owner.workspace)).delete()


def erase_account(user: User) -> None:
    """Deletes the user's follows, and removes their email addresses from creator names."""
    Follower.objects.filter(email__in=user.addresses()).delete()
    redact_addresses(user, Creator, "name")
