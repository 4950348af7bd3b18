"""An invitation is to an address, and only someone who has verified that address can take it."""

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

MOST_A_DAY = 50

_MOST_CHARACTERS = 10_000


@transaction.atomic
def invite_all(member: Member, typed: str, role: str) -> list[Invitation]:
    """Invites each address of a list, or none if any cannot be invited."""
    return [invite(member, email, role) for email in _addresses(typed)]


@transaction.atomic
def invite(member: Member, typed: str, role: str) -> Invitation:
    """It takes the place of any open one to that address."""
    member.require(Role.OWNER, member.workspace_id)
    workspace = member.workspace
    email, *others = _addresses(typed)
    if others:
        raise Refusal(Code.BAD_EMAIL, "That is more than one address.", "Give one at a time.")
    if workspace.kind != Workspace.Kind.TEAM:
        raise Refusal(Code.TEAM_REQUIRED, "A personal workspace is one person's.", "Create a team to work with others.")
    if role not in (Role.MEMBER, Role.OWNER):
        raise Refusal(Code.BAD_ROLE, "A person is invited as a member or an owner.")
    workspace.lock()
    if workspace.members.filter(user__email=email).exists():
        raise Refusal(Code.BAD_EMAIL, f"{email} is already in this workspace.")
    sent = Invitation.objects.filter(created_by=member.user, created_at__gt=Now() - timedelta(days=1))
    if sent.count() >= MOST_A_DAY:
        raise Refusal(
            Code.TOO_MANY_INVITATIONS, f"One person can send {MOST_A_DAY} invitations a day.", "Try tomorrow."
        )
    workspace.invitations.open().filter(email=email).update(ended_at=Now())
    invitation = workspace.invitations.create(email=email, role=role, created_by=member.user)
    body = render_to_string("workspaces/invitation.txt", {"invitation": invitation, "origin": site.origin()})
    send_mail(f"[Fullbench] {member.user.email} invites you to a workspace", body, None, [email])
    return invitation


def withdraw(member: Member, number: int) -> None:
    member.require(Role.OWNER, member.workspace_id)
    if not member.workspace.invitations.open().filter(pk=number).update(ended_at=Now()):
        raise _gone()


@transaction.atomic
def answer(user: User, number: int, accepts: bool) -> Workspace:
    theirs = Invitation.objects.to(user).filter(pk=number)
    if not (invitation := theirs.first()) or not theirs.update(ended_at=Now()):
        raise _gone()
    if accepts:
        invitation.workspace.members.get_or_create(user=user, defaults={"role": invitation.role})
    return invitation.workspace


def _gone() -> Refusal:
    return Refusal(Code.NOT_FOUND, "That invitation has been answered or withdrawn, or is too old.")


def _addresses(typed: str) -> list[str]:
    """Reads a list of addresses, also as a mail program copies it: Name <address>, "Last, First" <address>."""
    if len(typed) > _MOST_CHARACTERS:
        raise Refusal(
            Code.BAD_EMAIL, f"That is over {_MOST_CHARACTERS:,} characters.", "Invite fewer people at a time."
        )
    entries = re.split(r"[,;\n]", re.sub(r'"[^"]*"(?=\s*<)', "", typed))
    found = [each for entry in entries for each in re.findall(r"<([^<>]*)>", entry) or entry.split()]
    emails = list(dict.fromkeys(each.strip().lower().removeprefix("mailto:") for each in found))
    for email in emails or [""]:
        try:
            validate_email(email if len(email) <= 254 else "")
        except ValidationError as error:
            step = "Put commas between addresses, and quotes around a name that has a comma."
            raise Refusal(Code.BAD_EMAIL, f"{email[:60]!r} is not an email address.", step) from error
    return emails
