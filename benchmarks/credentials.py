"""Finds the provider key that pays for a setup or a draft.

The workspace's stored key comes first. The local workspace may also use a key from the environment, which is never
stored, so only a process that has that variable can do the work.
"""

import os
import re
from collections.abc import Iterable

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
    """Returns whether the workspace has a stored key for the provider.

    For the local workspace, a key in an environment variable counts too.
    """
    if provider_keys.find_key(workspace, provider.name):
        return True
    return workspace.is_local and _is_in_environment(provider)


def is_key_optional(provider: Provider) -> bool:
    """Returns whether the provider can be used with no key, as a self-hosted compatible endpoint may."""
    return provider.name not in PROVIDERS


def is_stored(workspace: Workspace, provider: Provider) -> bool:
    """Returns whether every worker can call the provider for this workspace, with no key from its own environment.

    That is so if the workspace has a stored key, or if the provider needs no key and none is set.
    """
    if provider_keys.find_key(workspace, provider.name):
        return True
    return is_key_optional(provider) and not has_key(workspace, provider)


def require_keys(workspace: Workspace, providers: Iterable[Provider]) -> None:
    """Refuses unless the workspace has a usable key for each of the providers."""
    for provider in providers:
        get_key(workspace, provider, is_stored(workspace, provider))


def get_key(workspace: Workspace, provider: Provider, stored: bool) -> str:
    """Returns the provider's API key from the workspace if `stored`, or else from this process's environment variables.

    Only the local workspace may use the environment. Refuses if the key is missing, except that with `stored` it
    returns an empty string for a provider that needs no key.
    """
    if stored:
        if key := provider_keys.find_key(workspace, provider.name):
            return provider_keys.decrypt_key(key)
        if is_key_optional(provider):
            return ""
    elif workspace.is_local and _is_in_environment(provider):
        # Refuses a malformed Anthropic workspace id together with the key, before anything starts.
        get_headers(workspace, provider, stored)
        return provider_keys.parse_pasted_key(os.environ[provider.key_variable], provider.name, provider.key_variable)
    add_key = NextStep("Add one.", f"fullbench key {provider.name}")
    set_variable = f"Or set {provider.key_variable}." if workspace.is_local else ""
    raise Refusal(Code.NO_KEY, f"The workspace has no key for {provider.title}.", add_key, set_variable)


def get_headers(workspace: Workspace, provider: Provider, stored: bool) -> dict[str, str]:
    """Returns the HTTP headers to send with the provider's key, which for Anthropic may name a workspace.

    ANTHROPIC_WORKSPACE_ID goes only with a key from the environment.
    """
    if provider.name != "anthropic":
        return {}
    if stored:
        key = provider_keys.find_key(workspace, provider.name)
        return workspace_header(key.anthropic_workspace if key else "")
    variable = "ANTHROPIC_WORKSPACE_ID"
    return workspace_header(provider_keys.parse_anthropic_workspace(os.environ.get(variable, ""), variable))


def keys_available_here(prefix: str = "") -> Q:
    """Returns a filter for the entrants, probes or drafts whose keys are all available to this process.

    `prefix` is the lookup path from the filtered model, such as "entrant__".
    """
    variables = [provider.key_variable for provider in PROVIDERS.values() if _is_in_environment(provider)]
    variables += remote_hosts.key_variables_set()
    # The dash matches no variable, and keeps the group from being empty.
    any_variable = "|".join(map(re.escape, ["-", *variables]))
    return (
        Q(**{f"{prefix}key_is_stored": True})
        | Q(**{f"{prefix}key_variable": ""})
        | Q(**{f"{prefix}key_variable__regex": f"^(({any_variable})( |$))+$"})
    )


def _is_in_environment(provider: Provider) -> bool:
    return bool(os.environ.get(provider.key_variable, "").strip())
