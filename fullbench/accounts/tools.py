"""The agent tools for a workspace: its provider keys, members, invitations and API tokens.

Each tool's docstring is its description, which agents read.
"""

from functools import partial
from typing import Annotated, Literal

from django.urls import reverse
from pydantic import BeforeValidator, Field

from fullbench.accounts import deletion
from fullbench.agent_api.registry import MANAGE, WRITE, tool
from fullbench.agent_api.tool_types import (
    Dollars,
    Done,
    Id,
    Listing,
    Name,
    PageNumber,
    Untrusted,
    paginate,
    parse_optional_dollars,
    untrusted,
)
from fullbench.host import site
from fullbench.provider_rows import PROVIDER_ROWS
from fullbench.util.text import format_exact_dollars
from fullbench.util.values import Value
from fullbench.workspaces import api_tokens, invitations, provider_keys, teams
from fullbench.workspaces.api_tokens import Caller
from fullbench.workspaces.models import ApiToken, Invitation, Member, ProviderKey, Role

_PROVIDER_PATTERN = rf"^\s*({'|'.join(PROVIDER_ROWS)}|localhost|\S+\.\S+)\s*$"
Provider = Annotated[
    str,
    BeforeValidator(lambda typed: typed.lower() if isinstance(typed, str) else typed),
    Field(pattern=_PROVIDER_PATTERN, max_length=300, description="A provider; or a host, such as github.com."),
]
AnthropicWorkspace = Annotated[
    str, Field(max_length=300, description="Only for an Anthropic key that has no single workspace: its wrkspc_ id.")
]
AssignableRole = Literal["member", "owner"]


class StoredKey(Value):
    provider: str
    last_four: str
    limit_usd: str | None
    anthropic_workspace: str | None


class WorkspaceFacts(Value):
    workspace_id: int
    name: str
    kind: str
    your_role: str
    your_scopes: list[str]
    provider_keys: list[StoredKey]
    url: str


class MemberFacts(Value):
    member_id: int
    email: str
    role: str


class InvitationFacts(Value):
    invitation_id: int
    email: str
    role: str
    workspace: Untrusted
    is_to_you: bool


class TokenFacts(Value):
    token_id: int
    name: str
    email: str
    last_four: str
    scopes: list[str]


class NewToken(Value):
    token: str


class NewTeam(Value):
    workspace_id: int
    tokens_url: str


@tool("Account")
def get_workspace(caller: Caller) -> WorkspaceFacts:
    """Returns the token's workspace, what you may do there, and which providers it has keys for."""
    workspace = caller.member.workspace
    return WorkspaceFacts(
        workspace_id=workspace.pk,
        name=workspace.name,
        kind=workspace.kind,
        your_role=caller.member.role,
        your_scopes=sorted(caller.scopes),
        provider_keys=[_describe_key(key) for key in workspace.keys.filter(revoked_at=None)],
        url=site.origin() + workspace.get_absolute_url(),
    )


@tool("Account", Role.OWNER, WRITE, "provider-keys.add", is_destructive=True)
def add_provider_key(
    caller: Caller,
    provider: Provider,
    key: Name,
    limit_usd: Dollars = None,
    anthropic_workspace: AnthropicWorkspace = "",
) -> StoredKey:
    """Stores a provider key, encrypted, in place of any other. It is never shown again. The limit is per attempt."""
    return _describe_key(
        provider_keys.add_key(caller.member, provider, key, parse_optional_dollars(limit_usd), anthropic_workspace)
    )


@tool("Account", Role.OWNER, WRITE, "provider-keys.limit", is_destructive=True)
def limit_provider_key(caller: Caller, provider: Provider, limit_usd: Dollars = None) -> Done:
    """Sets the most that one attempt may spend on a stored key. With no limit, it removes that."""
    provider_keys.set_key_limit(caller.member, provider, parse_optional_dollars(limit_usd))
    return Done(message="The limit is changed, for runs that start from now on.")


@tool("Account", Role.OWNER, WRITE, "provider-keys.revoke", is_destructive=True)
def revoke_provider_key(caller: Caller, provider: Provider) -> Done:
    """Erases a stored key. Attempts under way finish, and the rest wait for a new one."""
    provider_keys.revoke_key(caller.member, provider)
    return Done(message="The key is erased.")


@tool("Workspace")
def list_members(caller: Caller, page: PageNumber = 1) -> Listing[MemberFacts]:
    """Lists the workspace's members and their roles."""
    rows = caller.member.workspace.members.select_related("user").order_by("pk")
    return paginate(rows, page, _describe_member)


@tool("Workspace")
def list_invitations(caller: Caller, page: PageNumber = 1) -> Listing[InvitationFacts]:
    """Lists the workspace's open invitations, and those that you have from other workspaces."""
    sent = caller.member.workspace.invitations.open()
    received = Invitation.objects.to(caller.member.user)
    rows = (sent | received).order_by("pk").select_related("workspace")
    return paginate(rows, page, partial(_describe_invitation, caller))


@tool("Workspace", Role.OWNER, WRITE, "members.rename")
def rename_workspace(caller: Caller, name: Name) -> Done:
    """Renames the workspace."""
    teams.rename(caller.member, name)
    return Done(message="Renamed.")


@tool("Workspace", Role.MEMBER, MANAGE, "new-team.create")
def create_team(caller: Caller, name: Name) -> NewTeam:
    """Makes a team workspace. This token cannot act in it: the person makes one that can at `tokens_url`."""
    workspace = teams.create_team(caller.member.user, name).workspace
    return NewTeam(workspace_id=workspace.pk, tokens_url=site.origin() + reverse("api-tokens", args=[workspace.pk]))


@tool("Workspace", Role.OWNER, MANAGE, "members.invite", is_destructive=True)
def invite_member(caller: Caller, email: Name, role: AssignableRole = "member") -> InvitationFacts:
    """Emails an invitation to join the workspace."""
    return _describe_invitation(caller, invitations.invite(caller.member, email, role))


@tool("Workspace", Role.OWNER, MANAGE, "members.withdraw")
def withdraw_invitation(caller: Caller, invitation_id: Id) -> Done:
    """Withdraws an invitation that has not been answered."""
    invitations.withdraw(caller.member, invitation_id)
    return Done(message="The invitation is withdrawn.")


@tool("Workspace", Role.MEMBER, MANAGE, "benchmarks.accept", "benchmarks.decline")
def answer_invitation(caller: Caller, invitation_id: Id, accept: bool) -> Done:
    """Accepts or declines an invitation to another workspace. This token cannot act in that one."""
    invitations.answer(caller.member.user, invitation_id, accept)
    return Done(message="You have joined it." if accept else "The invitation is declined.")


@tool("Workspace", Role.OWNER, MANAGE, "members.change_role", is_destructive=True)
def change_member_role(caller: Caller, member_id: Id, role: AssignableRole) -> Done:
    """Changes the role of any member but the primary owner."""
    teams.change_role(caller.member, member_id, role)
    return Done(message="The role is changed.")


@tool("Workspace", Role.OWNER, MANAGE, "members.remove", is_destructive=True)
def remove_member(caller: Caller, member_id: Id) -> Done:
    """Takes a person out of the workspace, which ends their tokens."""
    teams.remove_member(caller.member, member_id)
    return Done(message="Removed.")


@tool("Workspace", Role.MEMBER, MANAGE, "members.leave", is_destructive=True)
def leave_workspace(caller: Caller) -> Done:
    """Leaves the workspace, which ends this token. The primary owner cannot."""
    teams.remove_member(caller.member, caller.member.pk)
    return Done(message="You have left.")


@tool("Workspace", Role.PRIMARY_OWNER, MANAGE, "members.hand_on", is_destructive=True)
def hand_on_workspace(caller: Caller, member_id: Id) -> Done:
    """Makes another member the primary owner. Only they can hand the role back."""
    teams.hand_on(caller.member, member_id)
    return Done(message="The role is handed on. You are now an owner.")


@tool("Workspace", Role.PRIMARY_OWNER, MANAGE, "delete-workspace.erase", is_destructive=True)
def delete_workspace(caller: Caller, name: Annotated[Name, Field(description="Its name, to confirm.")]) -> Done:
    """Erases the workspace for good, and its credits are lost. Signed documents, the log and the ledger stay."""
    deletion.delete_workspace(caller.member, name)
    return Done(message="The workspace is deleted, and this token has ended.")


@tool("Workspace")
def list_api_tokens(caller: Caller, page: PageNumber = 1) -> Listing[TokenFacts]:
    """Lists your API tokens in the workspace, or everyone's if you are an owner."""
    return paginate(api_tokens.visible_to(caller.member), page, _describe_token)


@tool("Workspace", Role.MEMBER, MANAGE, "api-tokens.create", is_destructive=True, is_secret=True)
def create_api_token(caller: Caller, name: Name, scopes: Annotated[list[Name], Field(max_length=3)]) -> NewToken:
    """Makes another token, with no scope that this one lacks. It is shown once."""
    requested = api_tokens.parse_scopes(scopes)
    caller.require(requested)
    return NewToken(token=api_tokens.create_token(caller.member, name, requested))


@tool("Workspace", Role.MEMBER, MANAGE, "api-tokens.revoke", is_destructive=True)
def revoke_api_token(caller: Caller, token_id: Id) -> Done:
    """Revokes an API token at once."""
    api_tokens.revoke_token(caller.member, token_id)
    return Done(message="The token is revoked.")


def _describe_key(key: ProviderKey) -> StoredKey:
    limit = format_exact_dollars(key.limit_microdollars) or None
    return StoredKey(
        provider=key.provider,
        last_four=key.last_four,
        limit_usd=limit,
        anthropic_workspace=key.anthropic_workspace or None,
    )


def _describe_invitation(caller: Caller, invitation: Invitation) -> InvitationFacts:
    return InvitationFacts(
        invitation_id=invitation.pk,
        email=invitation.email,
        role=invitation.role,
        workspace=untrusted(invitation.workspace.name),
        is_to_you=invitation.workspace_id != caller.member.workspace_id,
    )


def _describe_member(member: Member) -> MemberFacts:
    return MemberFacts(member_id=member.pk, email=member.user.email, role=member.role)


def _describe_token(token: ApiToken) -> TokenFacts:
    return TokenFacts(
        token_id=token.pk,
        name=token.name,
        email=token.member.user.email,
        last_four=token.last_four,
        scopes=token.scopes,
    )
