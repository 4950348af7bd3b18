"""Exports a person's data as one JSON document, which holds no password, key or token."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount
from django.core.serializers.json import DjangoJSONEncoder
from django.utils import timezone

from fullbench import hooks
from fullbench.workspaces.models import ApiToken, Invitation, Member, Role, User, Workspace

_INVITATION_FIELDS = ("workspace__name", "email", "role", "created_at", "ended_at")
_KEY_FIELDS = ("provider", "last_four", "limit_microdollars", "created_at", "revoked_at")


def account_as_json(user: User) -> str:
    """Returns, as JSON text, what is stored about a person, for them to download.

    It holds the contents of each workspace whose primary owner they are, and only a summary of their other workspaces.
    """
    tokens = ApiToken.objects.filter(member__user=user)
    document = {
        "downloaded_at": timezone.now(),
        "account": {"email": user.email, "joined_at": user.date_joined, "last_signed_in_at": user.last_login},
        "addresses": EmailAddress.objects.filter(user=user).values("email", "verified", "primary"),
        "linked_accounts": SocialAccount.objects.filter(user=user).values("provider", "uid", "extra_data"),
        "api_tokens": tokens.values("name", "last_four", "scopes", "created_at", "used_at"),
        "invitations_sent": Invitation.objects.filter(created_by=user).values(*_INVITATION_FIELDS),
        "invitations_received": Invitation.objects.filter(email__in=user.addresses()).values(*_INVITATION_FIELDS),
        **_sections_from_apps(hooks.account_data, user),
        "workspaces": [_export_workspace(member) for member in user.memberships.order_by("pk")],
    }
    return json.dumps(document, default=_to_json, ensure_ascii=False, indent=2)


def _export_workspace(member: Member) -> dict[str, Any]:
    workspace = member.workspace
    summary = {"id": workspace.pk, "name": workspace.name, "kind": workspace.kind, "your_role": member.role}
    if member.role != Role.PRIMARY_OWNER:
        return summary
    return {
        **summary,
        "members": workspace.members.values("user__email", "role"),
        "provider_keys": workspace.keys.values(*_KEY_FIELDS),
        "ledger": workspace.ledger.values("created_at", "kind", "amount", "subject"),
        **_sections_from_apps(hooks.workspace_data, workspace),
    }


def _sections_from_apps(
    exporters: Iterable[Callable[[Any], dict[str, Any]]], owner: User | Workspace
) -> dict[str, Any]:
    sections: dict[str, Any] = {}
    for export in exporters:
        sections |= export(owner)
    return sections


def _to_json(value: Any) -> Any:
    """Converts a value that `json` cannot serialise: a queryset becomes a list of rows, and a date becomes text."""
    return list(value) if isinstance(value, Iterable) else DjangoJSONEncoder().default(value)
