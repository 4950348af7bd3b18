"""The local workspace, whose primary owner is the member that the command line acts as."""

from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.db import IntegrityError, transaction
from django.urls import reverse

from fullbench.host import site
from fullbench.workspaces.models import Member, Role, User, Workspace


class SignInTokens(PasswordResetTokenGenerator):
    """The generator of tokens for the local sign-in link.

    A token depends on the time of the user's last sign-in, so signing in with it makes it invalid.
    """

    key_salt = "fullbench.sign-in"


def find_local_member() -> Member | None:
    """Returns the local workspace's primary owner, or None if there is no local workspace yet."""
    members = Member.objects.select_related("workspace", "user")
    return members.filter(workspace__is_local=True, role=Role.PRIMARY_OWNER).first()


def local_member() -> Member:
    """Returns the local workspace's primary owner. On first use, creates the workspace and its superuser."""
    if member := find_local_member():
        return member
    try:
        with transaction.atomic():
            workspace = Workspace.objects.create(name="Local", kind=Workspace.Kind.TEAM, is_local=True)
            user = User.objects.create_superuser("local@fullbench.invalid")
            return Member.objects.create(workspace=workspace, user=user, role=Role.PRIMARY_OWNER)
    except IntegrityError:
        # Another process has just created it.
        if member := find_local_member():
            return member
        raise


def sign_in_link() -> str:
    """Returns a link that signs a browser in as the local workspace's primary owner, once."""
    token = SignInTokens().make_token(local_member().user)
    return site.origin() + reverse("sign-in-link", args=[token])
