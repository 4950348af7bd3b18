"""API tokens. A token acts as one person, in one workspace, and only within its scopes."""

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

# What each scope allows.
SCOPES = {
    "fullbench:read": "read benchmarks and results",
    "fullbench:write": "make tasks, and start runs that spend money",
    "fullbench:publish": "publish and withdraw; with write, also manage members and tokens",
}
MAX_TOKENS = 50


@dataclass(frozen=True)
class Caller:
    """The member on whose behalf a program is calling, and the scopes that it may use."""

    member: Member
    scopes: tuple[str, ...]
    # None for `fullbench mcp`, which needs no token.
    token_id: int | None = None

    def require(self, scopes: Collection[str]) -> None:
        """Refuses unless the caller has all of these scopes."""
        missing = [scope for scope in scopes if scope not in self.scopes]
        if missing:
            step = "Ask the person for one that has it, from the workspace's API tokens page."
            raise Refusal(Code.SCOPE_REQUIRED, f"That takes a token with the scope {' and '.join(missing)}.", step)


def create_token(member: Member, name: str, scopes: Collection[str]) -> str:
    """Creates an API token that acts as `member` within `scopes`, and returns the token's secret text.

    Only its hash is stored, so it cannot be shown again. Refuses a bad name or scope, or if the member has MAX_TOKENS
    tokens.
    """
    scopes = _validate_scopes(scopes)
    name = one_line(name)
    if not 1 <= len(name) <= 100:
        raise Refusal(Code.BAD_NAME, "A token's name has 1 to 100 characters.")
    if member.tokens.count() >= MAX_TOKENS:
        raise Refusal(Code.TOO_MANY_TOKENS, f"One person can have {MAX_TOKENS} tokens in a workspace.", "Revoke some.")
    token = f"fbt_{secrets.token_hex(24)}"
    member.tokens.create(name=name, digest=_digest(token), last_four=token[-4:], scopes=scopes)
    return token


def authenticate(token: str) -> Caller:
    """Returns the member and the scopes that an API token acts with, and records when the token was last used.

    Refuses an unknown or revoked token, and the token of an inactive user.
    """
    matching = ApiToken.objects.filter(digest=_digest(token.strip()), member__user__is_active=True)
    row = matching.select_related("member__workspace", "member__user").first()
    if not row:
        raise Refusal(Code.BAD_TOKEN, "That token is not known, or was revoked.", "Make one on the API tokens page.")
    # The time of use is recorded once a minute, so that polling does not write to the database each time.
    if not row.used_at or timezone.now() - row.used_at > timedelta(minutes=1):
        matching.update(used_at=timezone.now())
    return Caller(row.member, tuple(row.scopes), row.pk)


def visible_to(member: Member) -> QuerySet[ApiToken]:
    """Returns the API tokens that a member may see and revoke.

    An owner gets every token in the workspace, and any other member gets only their own.
    """
    in_workspace = ApiToken.objects.filter(member__workspace=member.workspace_id).select_related("member__user")
    return in_workspace if member.has_role(Role.OWNER) else in_workspace.filter(member=member)


def revoke_token(member: Member, token_id: int) -> None:
    """Deletes an API token. An owner may delete any token in the workspace, and other members only tokens they hold."""
    deleted, _ = visible_to(member).filter(pk=token_id).delete()
    if not deleted:
        raise Refusal(Code.NOT_FOUND, "There is no such token.")


def on_password_reset(user: User, **signal_details: Any) -> None:
    """Revokes a user's API tokens after a password reset, since whoever knew the old password may have made some."""
    ApiToken.objects.filter(member__user=user).delete()


def parse_scopes(typed: Collection[str]) -> list[str]:
    """Parses typed names of API token scopes, and returns their full names, such as `fullbench:read`, sorted.

    Case is ignored, and the `fullbench:` prefix is optional. Refuses an unknown scope, or an empty list.
    """
    names = " ".join(typed).lower().replace(",", " ").split()
    return _validate_scopes({name if ":" in name else f"fullbench:{name}" for name in names})


def parse_pasted_token(text: str, source: str) -> str:
    """Extracts the API token from text that may have quotes, `Bearer` or a variable's name around it.

    `source` says where the text came from, for the refusal.
    """
    tokens: list[str] = re.findall(r"\bfbt_[0-9a-f]{48}\b", text)
    if len(tokens) == 1:
        return tokens[0]
    if tokens:
        problem = "holds several API tokens"
    elif text:
        problem = "holds no API token"
    else:
        problem = "is empty"
    raise Refusal(Code.BAD_TOKEN, f"{source} {problem}.", "Give it one, whole: fbt_ and then 48 characters.")


def _validate_scopes(scopes: Collection[str]) -> list[str]:
    if not scopes or not set(scopes) <= set(SCOPES):
        raise Refusal(Code.BAD_SCOPE, f"A token has one or more of the scopes {', '.join(SCOPES)}.")
    return sorted(set(scopes))


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
