"""API tokens. One acts as its person, in one workspace, and within its scopes."""

import hashlib
import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db.models import QuerySet
from django.utils import timezone

from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import one_line
from fullbench.workspaces.models import ApiToken, Member, Role, User

SCOPES = {
    "fullbench:read": "read benchmarks and results",
    "fullbench:write": "make tasks, and start runs that spend money",
    "fullbench:publish": "publish and withdraw; with write, also manage members and tokens",
}
MOST_TOKENS = 50


@dataclass(frozen=True)
class Caller:
    member: Member
    scopes: tuple[str, ...]
    # The command line needs none.
    token_id: int | None = None

    def require(self, scopes: Collection[str]) -> None:
        if lacking := " and ".join(scope for scope in scopes if scope not in self.scopes):
            step = "Ask the person for one that has it, from the workspace's API tokens page."
            raise Refusal(Code.SCOPE_REQUIRED, f"That takes a token with the scope {lacking}.", step)


def create_token(member: Member, name: str, scopes: Collection[str]) -> str:
    """Returns the token, which cannot be had again."""
    scopes = _checked(scopes)
    if not 1 <= len(name := one_line(name)) <= 100:
        raise Refusal(Code.BAD_NAME, "A token's name has 1 to 100 characters.")
    if member.tokens.count() >= MOST_TOKENS:
        raise Refusal(Code.TOO_MANY_TOKENS, f"One person can have {MOST_TOKENS} tokens in a workspace.", "Revoke some.")
    token = f"fbt_{secrets.token_hex(24)}"
    member.tokens.create(name=name, digest=_digest(token), last_four=token[-4:], scopes=scopes)
    return token


def visible_to(member: Member) -> QuerySet[ApiToken]:
    """One's own; and for an owner, everyone's in the workspace."""
    everyone = ApiToken.objects.filter(member__workspace=member.workspace_id).select_related("member__user")
    return everyone if member.has_role(Role.OWNER) else everyone.filter(member=member)


def revoke_token(member: Member, number: int) -> None:
    if not visible_to(member).filter(pk=number).delete()[0]:
        raise Refusal(Code.NOT_FOUND, "There is no such token.")


def on_password_reset(user: User, **details: Any) -> None:
    """Ends the person's tokens, since whoever knew the old password may have made some."""
    ApiToken.objects.filter(member__user=user).delete()


def scopes_named(typed: Collection[str]) -> list[str]:
    """Each with or without its prefix."""
    names = {name for each in typed for name in each.lower().replace(",", " ").split()}
    return _checked({name if ":" in name else f"fullbench:{name}" for name in names})


def as_pasted(text: str, where: str) -> str:
    """The token alone, from a line that may have quotes, `Bearer` or its variable's name around it."""
    if len(found := re.findall(r"\bfbt_[0-9a-f]{48}\b", text)) == 1:
        return str(found[0])
    wrong = "holds several API tokens" if found else "holds no API token" if text else "is empty"
    raise Refusal(Code.BAD_TOKEN, f"{where} {wrong}.", "Give it one, whole: fbt_ and then 48 characters.")


def authenticate(token: str) -> Caller:
    found = ApiToken.objects.filter(digest=_digest(token.strip()), member__user__is_active=True)
    if not (row := found.select_related("member__workspace", "member__user").first()):
        raise Refusal(Code.BAD_TOKEN, "That token is not known, or was revoked.", "Make one on the API tokens page.")
    # So that polling does not write to the database each time.
    if not row.used_at or timezone.now() - row.used_at > timedelta(minutes=1):
        found.update(used_at=timezone.now())
    return Caller(row.member, tuple(row.scopes), row.pk)


def _checked(scopes: Collection[str]) -> list[str]:
    if not scopes or not set(scopes) <= set(SCOPES):
        raise Refusal(Code.BAD_SCOPE, f"A token has one or more of the scopes {', '.join(SCOPES)}.")
    return sorted(set(scopes))


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
