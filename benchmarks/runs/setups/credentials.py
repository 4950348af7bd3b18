"""Which key pays for an entrant: its workspace's, or else, for the local workspace, one from the environment."""

import os
import re

from django.db.models import Q

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import remote_hosts
from fullbench.workspaces import provider_keys
from fullbench.workspaces.models import Workspace
from sandboxes.providers.anthropic import workspace_header
from sandboxes.providers.protocol import Provider
from sandboxes.providers.table import PROVIDERS


def has_key(workspace: Workspace, provider: Provider) -> bool:
    return bool(provider_keys.find_key(workspace, provider.name)) or (workspace.is_local and _is_set(provider))


def is_key_optional(provider: Provider) -> bool:
    """An endpoint of one's own may take none."""
    return provider.name not in PROVIDERS


def is_stored(workspace: Workspace, provider: Provider) -> bool:
    """Whether any worker can do without its variable."""
    return bool(provider_keys.find_key(workspace, provider.name)) or (
        is_key_optional(provider) and not has_key(workspace, provider)
    )


def key_for(workspace: Workspace, provider: Provider, stored: bool) -> str:
    if stored and (key := provider_keys.find_key(workspace, provider.name)):
        return provider_keys.decrypt_key(key)
    if stored and is_key_optional(provider):
        return ""
    if not stored and workspace.is_local and _is_set(provider):
        # A wrong workspace id is refused with the key, before anything starts.
        headers_for(workspace, provider, stored)
        return provider_keys.parse_pasted_key(os.environ[provider.key_variable], provider.name, provider.key_variable)
    add_key = NextStep("Add one.", f"fullbench key {provider.name}")
    set_variable = f"Or set {provider.key_variable}." if workspace.is_local else ""
    raise Refusal(Code.NO_KEY, f"The workspace has no key for {provider.title}.", add_key, set_variable)


def headers_for(workspace: Workspace, provider: Provider, stored: bool) -> dict[str, str]:
    """Returns the headers that go with the key of `key_for`. The variable is only for a key in the environment."""
    if provider.name != "anthropic":
        return {}
    if not stored:
        variable = "ANTHROPIC_WORKSPACE_ID"
        return workspace_header(provider_keys.parse_anthropic_workspace(os.environ.get(variable, ""), variable))
    key = provider_keys.find_key(workspace, provider.name)
    return workspace_header(key.anthropic_workspace if key else "")


def keys_available_here(prefix: str = "") -> Q:
    """The rows that need no key, or only those that this process can have. One from the environment stays in it."""
    variables = [provider.key_variable for provider in PROVIDERS.values() if _is_set(provider)]
    only_those = f"^(({'|'.join(map(re.escape, ['-', *variables, *remote_hosts.key_variables_set()]))})( |$))+$"
    needs_none = Q(**{f"{prefix}key_is_stored": True}) | Q(**{f"{prefix}key_variable": ""})
    return needs_none | Q(**{f"{prefix}key_variable__regex": only_those})


def _is_set(provider: Provider) -> bool:
    return bool(os.environ.get(provider.key_variable, "").strip())
