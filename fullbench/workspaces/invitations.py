"""Invitations to a team workspace. Each goes to an email address, and only its verified owner can accept it."""

import re
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.core.mail import send_mail
from django.core.validators import validate_email
from django.db import transaction
from django.db.models.functions import Now
from django.template.loader import render_to_string

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.workspaces.models import Invitation, Member, Role, User, Workspace

MAX_PER_DAY = 50

_MAX_LIST_CHARACTERS = 10_000


@transaction.atomic
def invite_all(member: Member, typed: str, role: str) -> list[Invitation]:
    """Invites every email address in a typed list to the workspace, or invites nobody if any one cannot be invited."""
    return [invite(member, email, role) for email in _parse_addresses(typed)]


@transaction.atomic
def invite(member: Member, typed: str, role: str) -> Invitation:
    """Creates an invitation to the member's team workspace for one email address, emails it, and returns it.

    It replaces any open invitation to that address. Only an owner may invite, and one person may send MAX_PER_DAY
    invitations a day. Refuses in a personal workspace, or if the address belongs to a member.
    """
    member.require(Role.OWNER, member.workspace_id)
    workspace = member.workspace
    email, *others = _parse_addresses(typed)
    if others:
        raise Refusal(Code.BAD_EMAIL, "That is more than one address.", "Give one at a time.")
    if workspace.kind != Workspace.Kind.TEAM:
        raise Refusal(Code.TEAM_REQUIRED, "A personal workspace is one person's.", "Create a team to work with others.")
    if role not in (Role.MEMBER, Role.OWNER):
        raise Refusal(Code.BAD_ROLE, "A person is invited as a member or an owner.")
    workspace.lock()
    if workspace.members.filter(user__email=email).exists():
        raise Refusal(Code.BAD_EMAIL, f"{email} is already in this workspace.")
    _require_under_daily_limit(member.user)
    workspace.invitations.open().filter(email=email).update(ended_at=Now())
    invitation = workspace.invitations.create(email=email, role=role, created_by=member.user)
    body = render_to_string("workspaces/invitation.txt", {"invitation": invitation, "origin": site.origin()})
    send_mail(f"[Fullbench] {member.user.email} invites you to a workspace", body, None, [email])
    return invitation


def withdraw(member: Member, invitation_id: int) -> None:
    """Cancels an open invitation to the member's workspace. Only an owner may do this."""
    member.require(Role.OWNER, member.workspace_id)
    if not member.workspace.invitations.open().filter(pk=invitation_id).update(ended_at=Now()):
        raise _not_open()


@transaction.atomic
def answer(user: User, invitation_id: int, accepts: bool) -> Workspace:
    """Accepts or declines an open invitation to one of the user's email addresses, and returns its workspace."""
    matching = Invitation.objects.to(user).filter(pk=invitation_id)
    invitation = matching.first()
    if not invitation or not matching.update(ended_at=Now()):
        raise _not_open()
    if accepts:
        invitation.workspace.members.get_or_create(user=user, defaults={"role": invitation.role})
    return invitation.workspace


def _require_under_daily_limit(sender: User) -> None:
    sent_today = Invitation.objects.filter(created_by=sender, created_at__gt=Now() - timedelta(days=1))
    if sent_today.count() >= MAX_PER_DAY:
        message = f"One person can send {MAX_PER_DAY} invitations a day."
        raise Refusal(Code.TOO_MANY_INVITATIONS, message, "Try tomorrow.")


def _not_open() -> Refusal:
    return Refusal(Code.NOT_FOUND, "That invitation has been answered or withdrawn, or is too old.")


def _parse_addresses(typed: str) -> list[str]:
    """Parses a list of email addresses, which may have names as in `Name <address>, "Last, First" <address>`."""
    if len(typed) > _MAX_LIST_CHARACTERS:
        message = f"That is over {_MAX_LIST_CHARACTERS:,} characters."
        raise Refusal(Code.BAD_EMAIL, message, "Invite fewer people at a time.")
    without_quoted_names = re.sub(r'"[^"]*"(?=\s*<)', "", typed)
    addresses: list[str] = []
    for entry in re.split(r"[,;\n]", without_quoted_names):
        addresses += re.findall(r"<([^<>]*)>", entry) or entry.split()
    emails = list(dict.fromkeys(address.strip().lower().removeprefix("mailto:") for address in addresses))
    for email in emails or [""]:
        try:
            validate_email(email if len(email) <= 254 else "")
        except ValidationError as error:
            step = "Put commas between addresses, and quotes around a name that has a comma."
            raise Refusal(Code.BAD_EMAIL, f"{email[:60]!r} is not an email address.", step) from error
    return emails
