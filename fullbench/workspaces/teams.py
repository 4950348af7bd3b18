"""Creates and renames workspaces, and changes who is in them and in which role."""

from django.core.mail import send_mail
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.util.text import one_line
from fullbench.workspaces.models import Member, Role, User, Workspace

# One person's teams are limited, since each has a monthly quota of its own.
MAX_TEAMS = 20


@transaction.atomic
def ensure_personal(user: User) -> None:
    """Creates the user's personal workspace, unless they have one."""
    defaults = {"name": "Personal", "kind": Workspace.Kind.PERSONAL}
    workspace, is_new = Workspace.objects.get_or_create(person=user, defaults=defaults)
    if is_new:
        workspace.members.create(user=user, role=Role.PRIMARY_OWNER)


@transaction.atomic
def create_team(user: User, name: str) -> Member:
    """Creates a team workspace, and returns the user's membership as its primary owner.

    Refuses if the user is already the primary owner of a team with that name, or of MAX_TEAMS teams.
    """
    name = _parse_name(name)
    User.objects.select_for_update(no_key=True).get(pk=user.pk)
    owned = user.memberships.filter(role=Role.PRIMARY_OWNER, workspace__kind=Workspace.Kind.TEAM)
    if namesake := owned.filter(workspace__name__iexact=name).first():
        raise Refusal(Code.BAD_TEAM_NAME, f"You already own a team named {namesake.workspace}.", "Choose another name.")
    if owned.count() >= MAX_TEAMS:
        message = f"One person can be the primary owner of at most {MAX_TEAMS} teams."
        raise Refusal(Code.TOO_MANY_TEAMS, message, "Use one that you have.")
    workspace = Workspace.objects.create(name=name, kind=Workspace.Kind.TEAM)
    return workspace.members.create(user=user, role=Role.PRIMARY_OWNER)


def rename(member: Member, name: str) -> None:
    """Renames the member's workspace."""
    member.require(Role.OWNER, member.workspace_id)
    Workspace.objects.filter(pk=member.workspace_id).update(name=_parse_name(name))


@transaction.atomic
def change_role(member: Member, other_id: int, role: str) -> None:
    """Sets the role of the member with id `other_id` to member or owner. Only an owner may do this.

    A demotion ends the open invitations that the person sent. The primary owner's role cannot be changed in this way.
    """
    if role not in (Role.MEMBER, Role.OWNER):
        raise Refusal(Code.BAD_ROLE, "A role is member or owner.", "The primary owner's is handed on.")
    other = _lock_and_select(member, Role.OWNER, other_id)
    other.update(role=role)
    if role == Role.MEMBER:
        member.workspace.invitations.open().filter(created_by__in=other.values("user")).update(ended_at=Now())


@transaction.atomic
def remove_member(member: Member, other_id: int) -> None:
    """Removes the member with id `other_id` from the workspace, deletes their API tokens, and ends their invitations.

    Those are the open invitations from and to them. An owner may remove others, who are told by email, and any member
    may remove themselves. The primary owner cannot be removed.
    """
    required_role = Role.MEMBER if other_id == member.pk else Role.OWNER
    other = _lock_and_select(member, required_role, other_id)
    user = other.get().user
    open_invitations = member.workspace.invitations.open()
    open_invitations.filter(Q(created_by=user) | Q(email__in=user.addresses())).update(ended_at=Now())
    # Any other invitation may be to an address that they verify later.
    for invitation in open_invitations:
        invitation.closed_to.add(user)
    other.delete()
    if user != member.user:
        body = (
            f'{member.user.email} has removed you from the workspace "{member.workspace}".\n\n'
            "Your API tokens for it no longer work.\n"
        )
        send_mail("[Fullbench] You were removed from a workspace", body, None, [user.email])


@transaction.atomic
def hand_on(member: Member, other_id: int) -> None:
    """Makes another member the workspace's primary owner, and makes the present primary owner an ordinary owner.

    Only the primary owner may do this, and never in the local workspace. The new primary owner is told by email.
    """
    successor = _lock_and_select(member, Role.PRIMARY_OWNER, other_id)
    if member.workspace.is_local:
        message = "The command line acts as this workspace's primary owner, so that role stays."
        raise Refusal(Code.LOCAL_WORKSPACE, message)
    Member.objects.filter(pk=member.pk).update(role=Role.OWNER)
    successor.update(role=Role.PRIMARY_OWNER)
    url = site.origin() + member.workspace.get_absolute_url()
    body = (
        f'{member.user.email} has made you the primary owner of the workspace "{member.workspace}".\n\n'
        f"Only you can now run, publish and pay there:\n{url}\n"
    )
    member.workspace.mail_primary_owner("You are now a workspace's primary owner", body)


def _lock_and_select(member: Member, required_role: Role, other_id: int) -> QuerySet[Member]:
    """Locks the workspace, and returns a query for the member with id `other_id`, whom `member` is about to change.

    Refuses if `member` lacks `required_role`, or if the member to be changed is the primary owner.
    """
    member.workspace.lock()
    members = member.workspace.members.all()
    # The acting member is read again, since their role may have changed before the lock was taken.
    actor = members.filter(pk=member.pk).first()
    other = members.filter(pk=other_id).first()
    if not actor or not other:
        raise Refusal(Code.NOT_FOUND, "That person is not in this workspace.")
    actor.require(required_role, member.workspace_id)
    if other.role == Role.PRIMARY_OWNER:
        message = "A workspace always has its primary owner."
        raise Refusal(Code.PRIMARY_OWNER, message, "They can hand the role on first.")
    return members.filter(pk=other_id)


def _parse_name(typed: str) -> str:
    name = one_line(typed)
    if not 1 <= len(name) <= 100:
        raise Refusal(Code.BAD_TEAM_NAME, "A workspace's name has 1 to 100 characters.")
    return name
