"""The person at the command line: the primary owner of a local team workspace."""

from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.db import IntegrityError, transaction
from django.urls import reverse

from fullbench.host import site
from fullbench.workspaces.models import Member, Role, User, Workspace


class SignInTokens(PasswordResetTokenGenerator):
    """A token covers the time of the last sign-in, so it works once."""

    key_salt = "fullbench.sign-in"


def find_local_member() -> Member | None:
    members = Member.objects.select_related("workspace", "user")
    return members.filter(workspace__is_local=True, role=Role.PRIMARY_OWNER).first()


def local_member() -> Member:
    if member := find_local_member():
        return member
    try:
        with transaction.atomic():
            workspace = Workspace.objects.create(name="Local", kind=Workspace.Kind.TEAM, is_local=True)
            user = User.objects.create_superuser("local@fullbench.invalid")
            return Member.objects.create(workspace=workspace, user=user, role=Role.PRIMARY_OWNER)
    except IntegrityError:
        if member := find_local_member():
            return member
        raise


def sign_in_link() -> str:
    token = SignInTokens().make_token(local_member().user)
    return site.origin() + reverse("sign-in-link", args=[token])
