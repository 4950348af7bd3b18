"""Deleting a workspace or an account.

Signed documents, the public log and the ledger are never deleted, and their rows refer to workspaces and users. So the
row of each stays, emptied of all that names a person.
"""

import re
from typing import Any

from allauth.account.models import EmailAddress
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.contrib.admin.models import LogEntry
from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db import transaction
from django.db.models import Model, Q, QuerySet
from django.utils import timezone

from fullbench import hooks
from fullbench.agent_api.models import Receipt
from fullbench.credits import ledger
from fullbench.credits.models import Entry
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.mail.models import Email
from fullbench.util.text import format_count, format_list, one_line
from fullbench.workspaces import teams
from fullbench.workspaces.models import Invitation, Member, Role, User, Workspace

WHAT_GOES_OF_A_WORKSPACE = (
    "Deleting a workspace stops its work, and erases its members, invitations, API tokens, provider keys, synced runs "
    "and transcripts, and each benchmark that was never published or contributed."
)
WHAT_STAYS = (
    "Signed leaderboards and contributions stay as they are, with the handle and display name that they were signed "
    "under and the tasks and patches that verify them. The public log and the ledger of credits stay too. "
    "To take a page off the site, withdraw it first: afterwards only staff can."
)
_IN_PLACE_OF_AN_ADDRESS = "[a deleted account]"


def lost_credits(workspace: Workspace) -> str:
    """Returns a warning if the workspace has credits left, or else nothing."""
    left = ledger.balance(workspace)
    return (
        f"{workspace} has {format_count(left, 'credit')}, which will be lost. {ledger.ask_the_operator()} first."
        if left > 0
        else ""
    )


def workspace_obstacle(workspace: Workspace) -> str:
    """Returns why the workspace cannot be deleted, or nothing if it can."""
    if workspace.is_local:
        return "The command line acts in this workspace, so it stays. Delete its benchmarks one by one."
    return ""


def delete_workspace(member: Member, typed_name: str) -> None:
    """A person whose personal workspace it was gets a new and empty one."""
    workspace = member.workspace
    member.require(Role.PRIMARY_OWNER, workspace.pk)
    if why := workspace_obstacle(workspace):
        raise Refusal(Code.LOCAL_WORKSPACE, why)
    if one_line(typed_name).lower() != workspace.name.lower():
        raise Refusal(Code.NOT_CONFIRMED, "That is not the workspace's name.", "Check which workspace you mean.")
    _erase_workspace(member)
    teams.ensure_personal(member.user)


def headed_by(user: User) -> list[Member]:
    """Returns the person's place in each workspace that would be deleted with their account."""
    return list(user.memberships.filter(role=Role.PRIMARY_OWNER).select_related("workspace").order_by("pk"))


def account_obstacle(user: User) -> str:
    """Returns why the account cannot be deleted as things stand, or nothing if it can."""
    headed = [member.workspace for member in headed_by(user)]
    if any(workspace.is_local for workspace in headed):
        return "The command line acts as this account, so it stays."
    if shared := [workspace.name for workspace in headed if workspace.members.count() > 1]:
        return f"Other people work in {format_list(shared)}. First hand the primary owner's role on, or delete the workspace."
    return ""


def delete_account(user: User, typed_address: str) -> None:
    """It also deletes the workspaces that the person heads alone."""
    if why := account_obstacle(user):
        raise Refusal(Code.STILL_PRIMARY_OWNER, why)
    if typed_address.strip().lower() != user.email:
        raise Refusal(Code.NOT_CONFIRMED, "That is not the account's email address.")
    for member in headed_by(user):
        _erase_workspace(member)
    addresses = user.addresses()
    with transaction.atomic():
        for member in user.memberships.all():
            teams.remove_member(member, member.pk)
        for erase in hooks.on_account_deletion:
            erase(user)
        _erase_traces(user)
        for model in (EmailAddress, SocialAccount, Authenticator):
            model.objects.filter(user=user).delete()
        user.groups.clear()
        user.user_permissions.clear()
        user.email = f"deleted-{user.pk}@fullbench.invalid"
        user.is_active = user.is_staff = user.is_superuser = False
        user.last_login = None
        user.set_unusable_password()
        user.save()
    _erase_mail_files(addresses)


def redact_addresses(user: User, model: type[Model], *fields: str) -> None:
    """Takes the person's addresses out of text that has to stay."""
    # A plain QuerySet, since the ledger's own refuses every update.
    rows: QuerySet[Any] = QuerySet(model)
    for address in user.addresses():
        for field in fields:
            for pk, text in list(rows.filter(**{f"{field}__icontains": address}).values_list("pk", field)):
                blotted = _pattern_of(address).sub(_IN_PLACE_OF_AN_ADDRESS, text)
                rows.filter(pk=pk).update(**{field: blotted[: max(len(text), 100)]})


def _erase_workspace(owner: Member) -> None:
    """The primary owner goes last, so that they can try again if this is cut short."""
    workspace = owner.workspace
    with transaction.atomic():
        workspace.invitations.all().delete()
        for other in workspace.members.exclude(pk=owner.pk):
            teams.remove_member(owner, other.pk)
        workspace.keys.all().delete()
    for erase in reversed(hooks.on_workspace_deletion):
        erase(owner)
    with transaction.atomic():
        Receipt.objects.filter(workspace=workspace).delete()
        workspace.members.all().delete()
        emptied = {"name": "Deleted workspace", "person": None, "deleted_at": timezone.now()}
        Workspace.objects.filter(pk=workspace.pk).update(**emptied)


def _erase_traces(user: User) -> None:
    """Takes the person's addresses out of sessions, invitations, mail, tools' answers, and what staff wrote."""
    theirs = [each.pk for each in Session.objects.iterator() if each.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=theirs).delete()
    Invitation.objects.filter(Q(created_by=user) | Q(email__in=user.addresses())).delete()
    for address in user.addresses():
        Email.objects.filter(to__icontains=f'"{address}"').delete()
        Receipt.objects.filter(result__icontains=f'"{address}"').delete()
    redact_addresses(user, Email, "subject", "body")
    redact_addresses(user, Entry, "subject")
    redact_addresses(user, LogEntry, "object_repr", "change_message")
    redact_addresses(user, Workspace, "name")


def _erase_mail_files(addresses: set[str]) -> None:
    """A site with no mail server keeps each message in a file."""
    for message in settings.DATA_DIR.glob("mail/*.log"):
        text = message.read_text(encoding="utf-8", errors="replace")
        if any(_pattern_of(address).search(text) for address in addresses):
            message.unlink(missing_ok=True)


def _pattern_of(address: str) -> re.Pattern[str]:
    """Matches the address, and no longer one that holds it."""
    return re.compile(rf"(?<![\w.+-]){re.escape(address)}(?!\.?[\w-])", re.IGNORECASE)
