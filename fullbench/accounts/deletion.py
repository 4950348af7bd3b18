"""Deletes a workspace or an account.

Signed documents, the public log and the ledger are never deleted, and their rows refer to workspaces and users. So the
row of a deleted workspace or user stays, emptied of all that names a person.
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

WHAT_IS_ERASED = (
    "Deleting a workspace stops its work, and erases its members, invitations, API tokens, provider keys, synced runs "
    "and transcripts, and each benchmark that was never published or contributed."
)
WHAT_IS_KEPT = (
    "Signed leaderboards and contributions stay as they are, with the handle and display name that they were signed "
    "under and the tasks and patches that verify them. The public log and the ledger of credits stay too. "
    "To take a page off the site, withdraw it first: afterwards only staff can."
)
_REDACTED_ADDRESS = "[a deleted account]"


def delete_workspace(member: Member, typed_name: str) -> None:
    """Deletes the member's workspace, and refuses unless `typed_name` is the workspace's name.

    Only the primary owner may do this, and the local workspace cannot be deleted. Signed documents, the public log and
    the ledger are kept. A personal workspace is replaced by a new, empty personal workspace.
    """
    workspace = member.workspace
    member.require(Role.PRIMARY_OWNER, workspace.pk)
    if obstacle := workspace_obstacle(workspace):
        raise Refusal(Code.LOCAL_WORKSPACE, obstacle)
    if one_line(typed_name).lower() != workspace.name.lower():
        raise Refusal(Code.NOT_CONFIRMED, "That is not the workspace's name.", "Check which workspace you mean.")
    _erase_workspace(member)
    teams.ensure_personal(member.user)


def delete_account(user: User, typed_address: str) -> None:
    """Deletes a user's account and every workspace whose primary owner they are, and ends their other memberships.

    The user's row stays, anonymized, and their email addresses are erased from other rows and from mail files. Refuses
    unless `typed_address` is the account's email address. Also refuses if a workspace to be deleted has other members
    or is the local workspace.
    """
    if obstacle := account_obstacle(user):
        raise Refusal(Code.STILL_PRIMARY_OWNER, obstacle)
    if typed_address.strip().lower() != user.email:
        raise Refusal(Code.NOT_CONFIRMED, "That is not the account's email address.")
    for member in primary_memberships(user):
        _erase_workspace(member)
    addresses = user.addresses()
    with transaction.atomic():
        for member in user.memberships.all():
            teams.remove_member(member, member.pk)
        for erase in hooks.on_account_deletion:
            erase(user)
        _erase_mentions(user)
        _anonymize(user)
    _erase_mail_files(addresses)


def workspace_obstacle(workspace: Workspace) -> str:
    """Returns why a workspace cannot be deleted, or "" if it can."""
    if workspace.is_local:
        return "The command line acts in this workspace, so it stays. Delete its benchmarks one by one."
    return ""


def account_obstacle(user: User) -> str:
    """Returns why an account cannot be deleted at present, or "" if it can."""
    workspaces = [member.workspace for member in primary_memberships(user)]
    if any(workspace.is_local for workspace in workspaces):
        return "The command line acts as this account, so it stays."
    shared = [workspace.name for workspace in workspaces if workspace.members.count() > 1]
    if shared:
        step = "First hand the primary owner's role on, or delete the workspace."
        return f"Other people work in {format_list(shared)}. {step}"
    return ""


def lost_credits_warning(workspace: Workspace) -> str:
    """Returns a warning that deleting a workspace would lose its credits, or "" if it has none."""
    balance = ledger.balance(workspace)
    if balance <= 0:
        return ""
    return f"{workspace} has {format_count(balance, 'credit')}, which will be lost. {ledger.ask_the_operator()} first."


def primary_memberships(user: User) -> list[Member]:
    """Returns the user's memberships as a primary owner. Those workspaces are deleted with the account."""
    return list(user.memberships.filter(role=Role.PRIMARY_OWNER).select_related("workspace").order_by("pk"))


def redact_addresses(user: User, model: type[Model], *fields: str) -> None:
    """Replaces the user's email addresses with a placeholder in the named text fields of every row of `model`.

    This is for rows that must be kept after the user's account is deleted.
    """
    # A plain QuerySet is used, since the ledger's own refuses every update.
    rows: QuerySet[Any] = QuerySet(model)
    for address in user.addresses():
        for field in fields:
            for pk, text in list(rows.filter(**{f"{field}__icontains": address}).values_list("pk", field)):
                redacted = _address_pattern(address).sub(_REDACTED_ADDRESS, text)
                # The replacement may be longer than the address, and must still fit its column.
                rows.filter(pk=pk).update(**{field: redacted[: max(len(text), 100)]})


def _erase_workspace(owner: Member) -> None:
    """Erases a workspace's contents and members, and marks the workspace as deleted.

    `owner` is the primary owner's membership. It is removed last, so that they can try again after an interruption.
    """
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
        row = Workspace.objects.filter(pk=workspace.pk)
        row.update(name="Deleted workspace", person=None, deleted_at=timezone.now())


def _erase_mentions(user: User) -> None:
    """Deletes a user's sessions, and deletes or redacts the database rows that mention their email addresses.

    It deletes the invitations that they sent or received, the emails to them, and the stored results of agent tools
    that name them. It redacts their addresses in other emails, ledger entries, the admin's history and workspace names.
    """
    session_keys = [
        session.pk for session in Session.objects.iterator() if session.get_decoded().get(SESSION_KEY) == str(user.pk)
    ]
    Session.objects.filter(pk__in=session_keys).delete()
    Invitation.objects.filter(Q(created_by=user) | Q(email__in=user.addresses())).delete()
    for address in user.addresses():
        Email.objects.filter(to__icontains=f'"{address}"').delete()
        Receipt.objects.filter(result__icontains=f'"{address}"').delete()
    redact_addresses(user, Email, "subject", "body")
    redact_addresses(user, Entry, "subject")
    redact_addresses(user, LogEntry, "object_repr", "change_message")
    redact_addresses(user, Workspace, "name")


def _anonymize(user: User) -> None:
    """Deactivates a user, replaces their email address with a placeholder, and removes all their permissions.

    It also removes every way of signing in as the user: the password, email addresses, GitHub link and second factors.
    """
    for model in (EmailAddress, SocialAccount, Authenticator):
        model.objects.filter(user=user).delete()
    user.groups.clear()
    user.user_permissions.clear()
    user.email = f"deleted-{user.pk}@fullbench.invalid"
    user.is_active = user.is_staff = user.is_superuser = False
    user.last_login = None
    user.set_unusable_password()
    user.save()


def _erase_mail_files(addresses: set[str]) -> None:
    """Deletes the mail files that mention these email addresses, on a site that writes its mail into files."""
    for path in settings.DATA_DIR.glob("mail/*.log"):
        text = path.read_text(encoding="utf-8", errors="replace")
        if any(_address_pattern(address).search(text) for address in addresses):
            path.unlink(missing_ok=True)


def _address_pattern(address: str) -> re.Pattern[str]:
    """Returns a pattern that matches an email address, but not a longer address that contains it."""
    return re.compile(rf"(?<![\w.+-]){re.escape(address)}(?!\.?[\w-])", re.IGNORECASE)
