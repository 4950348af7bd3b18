"""Which key pays for an entrant: its workspace's, or else, for the local workspace, one from the environment."""

import os
import re

from django.db.models import Q

from fullbench import hosts
from fullbench.error_codes import Code
from fullbench.refusal import NextStep, Refusal
from fullbench.workspaces import keys
from fullbench.workspaces.models import Workspace
from sandboxes.gateway.anthropic import workspace_header
from sandboxes.gateway.protocol import Provider
from sandboxes.gateway.providers import PROVIDERS


def has_key(workspace: Workspace, provider: Provider) -> bool:
    return bool(keys.current(workspace, provider.name)) or (workspace.is_local and _is_set(provider))


def may_lack_key(provider: Provider) -> bool:
    """An endpoint of one's own may take none."""
    return provider.name not in PROVIDERS


def is_stored(workspace: Workspace, provider: Provider) -> bool:
    """Whether any worker can do without its variable."""
    return bool(keys.current(workspace, provider.name)) or (may_lack_key(provider) and not has_key(workspace, provider))


def key_for(workspace: Workspace, provider: Provider, stored: bool) -> str:
    if stored and (key := keys.current(workspace, provider.name)):
        return keys.reveal(key)
    if stored and may_lack_key(provider):
        return ""
    if not stored and workspace.is_local and _is_set(provider):
        # A wrong workspace id is refused with the key, before anything starts.
        headers_for(workspace, provider, stored)
        return keys.as_pasted(os.environ[provider.key_variable], provider.name, provider.key_variable)
    add_key = NextStep("Add one.", f"fullbench key {provider.name}")
    set_variable = f"Or set {provider.key_variable}." if workspace.is_local else ""
    raise Refusal(Code.NO_KEY, f"The workspace has no key for {provider.title}.", add_key, set_variable)


def headers_for(workspace: Workspace, provider: Provider, stored: bool) -> dict[str, str]:
    """Returns the headers that go with the key of `key_for`. The variable is only for a key in the environment."""
    if provider.name != "anthropic":
        return {}
    if not stored:
        variable = "ANTHROPIC_WORKSPACE_ID"
        return workspace_header(keys.anthropic_workspace_in(os.environ.get(variable, ""), variable))
    key = keys.current(workspace, provider.name)
    return workspace_header(key.anthropic_workspace if key else "")


def held_here(prefix: str = "") -> Q:
    """The rows that need no key, or only those that this process can have. One from the environment stays in it."""
    variables = [provider.key_variable for provider in PROVIDERS.values() if _is_set(provider)]
    only_those = f"^(({'|'.join(map(re.escape, ['-', *variables, *hosts.key_variables_set()]))})( |$))+$"
    needs_none = Q(**{f"{prefix}key_is_stored": True}) | Q(**{f"{prefix}key_variable": ""})
    return needs_none | Q(**{f"{prefix}key_variable__regex": only_those})


def _is_set(provider: Provider) -> bool:
    return bool(os.environ.get(provider.key_variable, "").strip())
