"""Which key pays for an entrant: its workspace's, or else, for the local workspace, one from the environment."""

import os

from django.db.models import Q

from fullbench.refusal import Refusal
from fullbench.workspaces import keys
from fullbench.workspaces.models import Workspace
from sandboxes.gateway.protocol import Provider
from sandboxes.gateway.providers import PROVIDERS


def has_key(workspace: Workspace, provider: Provider) -> bool:
    return bool(keys.current(workspace, provider.name)) or (workspace.is_local and _is_set(provider))


def key_for(workspace: Workspace, provider: Provider, stored: bool) -> str:
    if stored and (key := keys.current(workspace, provider.name)):
        return keys.reveal(key)
    if not stored and workspace.is_local and _is_set(provider):
        return keys.as_pasted(os.environ[provider.key_variable], provider.name, provider.key_variable)
    by_variable = f", or set {provider.key_variable}" if workspace.is_local else ""
    step = f"Add one with `fullbench key {provider.name}`{by_variable}, and run this again."
    raise Refusal("no_key", f"The workspace has no key for {provider.title}.", step)


def held_here(prefix: str = "") -> Q:
    """The rows that need no key, or one that this process can have. One from the environment stays in it."""
    variables = ["", *(provider.key_variable for provider in PROVIDERS.values() if _is_set(provider))]
    return Q(**{f"{prefix}key_is_stored": True}) | Q(**{f"{prefix}key_variable__in": variables})


def _is_set(provider: Provider) -> bool:
    return bool(os.environ.get(provider.key_variable, "").strip())
