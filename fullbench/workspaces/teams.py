"""Making workspaces, and changing who is in them."""

from django.core.mail import send_mail
from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Now

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import site
from fullbench.util.text import one_line
from fullbench.workspaces.models import Member, Role, User, Workspace

# Each has a monthly quota of its own.
MOST_TEAMS = 20


@transaction.atomic
def ensure_personal(user: User) -> None:
    facts = {"name": "Personal", "kind": Workspace.Kind.PERSONAL}
    workspace, is_new = Workspace.objects.get_or_create(person=user, defaults=facts)
    if is_new:
        workspace.members.create(user=user, role=Role.PRIMARY_OWNER)


@transaction.atomic
def create_team(user: User, name: str) -> Member:
    User.objects.select_for_update(no_key=True).get(pk=user.pk)
    headed = user.memberships.filter(role=Role.PRIMARY_OWNER, workspace__kind=Workspace.Kind.TEAM)
    if same := headed.filter(workspace__name__iexact=_name(name)).first():
        raise Refusal(Code.BAD_TEAM_NAME, f"You already head a team named {same.workspace}.", "Choose another name.")
    if headed.count() >= MOST_TEAMS:
        raise Refusal(Code.TOO_MANY_TEAMS, f"One person can head at most {MOST_TEAMS} teams.", "Use one that you have.")
    workspace = Workspace.objects.create(name=_name(name), kind=Workspace.Kind.TEAM)
    return workspace.members.create(user=user, role=Role.PRIMARY_OWNER)


def rename(member: Member, name: str) -> None:
    member.require(Role.OWNER, member.workspace_id)
    Workspace.objects.filter(pk=member.workspace_id).update(name=_name(name))


@transaction.atomic
def change_role(member: Member, other: int, role: str) -> None:
    if role not in (Role.MEMBER, Role.OWNER):
        raise Refusal(Code.BAD_ROLE, "A role is member or owner.", "The primary owner's is handed on.")
    changed = _colleague(member, Role.OWNER, other)
    changed.update(role=role)
    if role == Role.MEMBER:
        member.workspace.invitations.open().filter(created_by__in=changed.values("user")).update(ended_at=Now())


@transaction.atomic
def remove_member(member: Member, other: int) -> None:
    """Anyone but the primary owner may leave. Their API tokens end, and so do invitations from and to them."""
    leaving = _colleague(member, Role.MEMBER if other == member.pk else Role.OWNER, other)
    person = leaving.get().user
    invitations = member.workspace.invitations.open()
    invitations.filter(Q(created_by=person) | Q(email__in=person.addresses())).update(ended_at=Now())
    for invitation in invitations:
        invitation.closed_to.add(person)
    leaving.delete()
    if person != member.user:
        said = f'{member.user.email} has removed you from the workspace "{member.workspace}".'
        body = f"{said}\n\nYour API tokens for it no longer work.\n"
        send_mail("[Fullbench] You were removed from a workspace", body, None, [person.email])


@transaction.atomic
def hand_on(member: Member, other: int) -> None:
    """The primary owner becomes an owner."""
    heir = _colleague(member, Role.PRIMARY_OWNER, other)
    if member.workspace.is_local:
        raise Refusal(
            Code.LOCAL_WORKSPACE, "The command line acts as this workspace's primary owner, so that role stays."
        )
    Member.objects.filter(pk=member.pk).update(role=Role.OWNER)
    heir.update(role=Role.PRIMARY_OWNER)
    said = f'{member.user.email} has made you the primary owner of the workspace "{member.workspace}".'
    url = site.origin() + member.workspace.get_absolute_url()
    body = f"{said}\n\nOnly you can now run, publish and pay there:\n{url}\n"
    member.workspace.mail_primary_owner("You are now a workspace's primary owner", body)


def _colleague(member: Member, role: Role, other: int) -> QuerySet[Member]:
    """One who is not the primary owner. It locks the workspace, and checks the role as it then stands."""
    member.workspace.lock()
    members = member.workspace.members.all()
    if not (current := members.filter(pk=member.pk).first()) or not (found := members.filter(pk=other).first()):
        raise Refusal(Code.NOT_FOUND, "That person is not in this workspace.")
    current.require(role, member.workspace_id)
    if found.role == Role.PRIMARY_OWNER:
        raise Refusal(
            Code.PRIMARY_OWNER, "A workspace always has its primary owner.", "They can hand the role on first."
        )
    return members.filter(pk=other)


def _name(typed: str) -> str:
    if not 1 <= len(name := one_line(typed)) <= 100:
        raise Refusal(Code.BAD_TEAM_NAME, "A workspace's name has 1 to 100 characters.")
    return name
