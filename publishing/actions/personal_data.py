"""Publishing's part of a person's download, and of deleting a workspace or an account."""

from typing import Any

from django.db.models import F

from fullbench.accounts.deletion import redact_addresses
from fullbench.workspaces.models import Member, User, Workspace
from publishing.models import Contribution, Creator, Follower, Page, Publication


def account_data(user: User) -> dict[str, Any]:
    follows = Follower.objects.filter(email__in=user.addresses())
    return {"pages_followed": follows.values("email", "confirmed_at", address=F("page__address"))}


def workspace_data(workspace: Workspace) -> dict[str, Any]:
    profiles = Creator.objects.filter(workspace=workspace)
    publications = Publication.objects.filter(page__benchmark__workspace=workspace)
    contributions = Contribution.objects.filter(version__benchmark__workspace=workspace)
    return {
        "creator_profile": profiles.values("handle", "name", "link", "agreed_at", "agreed_to").first(),
        "publications": publications.values("number", "title", "digest", "published_at", address=F("page__address")),
        "contributions": contributions.values(
            "digest", "contributed_at", "withdrawn_at", address=F("publication__page__address")
        ),
    }


def erase_workspace(owner: Member) -> None:
    """Empties the creator's profile, and takes back what is not released. The handle stays taken."""
    Publication.objects.filter(page__benchmark__workspace=owner.workspace).exclude(review="").delete()
    emptied = {"link": "", "agreed_by": None, "hears_of_models": False, "unsubscribe_token": ""}
    Creator.objects.filter(workspace=owner.workspace).update(name=F("handle"), **emptied)
    for page in Page.objects.filter(benchmark__workspace=owner.workspace):
        page.change()


def erase_account(user: User) -> None:
    Follower.objects.filter(email__in=user.addresses()).delete()
    redact_addresses(user, Creator, "name")
