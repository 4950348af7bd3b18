"""Stores, finds and revokes a workspace's provider keys. It has at most one for each provider or host."""

import os
import re

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import remote_hosts
from fullbench.provider_rows import PROVIDER_ROWS
from fullbench.util.notices import warn
from fullbench.workspaces import encryption
from fullbench.workspaces.models import Member, ProviderKey, Role, Workspace

# What may be pasted around a key, as in `export OPENAI_API_KEY="…"`, `"apiKey": "…",` or `Bearer …`.
_BEFORE_KEY = r"""[\s\ufeff\u200b]*(?:export\s+)?(?:["']?[\w-]*key["']?\s*[=:]\s*|Bearer\s+)?["'“‘`]?"""
_AFTER_KEY = r"""["'”’`]?[,;]?[\s\u200b]{0,20}"""
_AROUND_KEY = re.compile(rf"(?i)\A{_BEFORE_KEY}|{_AFTER_KEY}\Z")
_FORGE_TOKEN_PREFIXES = {"GitHub": re.compile(r"gh[pousr]_|github_pat_"), "GitLab": re.compile(r"glpat-")}
# The variables in which other tools keep a host's token.
_USUAL_VARIABLES = {"github.com": ("GH_TOKEN", "GITHUB_TOKEN"), "gitlab.com": ("GITLAB_TOKEN",)}


def add_key(
    member: Member, provider: str, text: str, limit_microdollars: int | None = None, anthropic_workspace: str = ""
) -> ProviderKey:
    """Encrypts and stores a pasted key for a provider or a host, in place of any old key, and returns the new row.

    Only an owner may do this. Runs under way switch to the new key. If no limit is given, the new key keeps the old
    key's cost limit per attempt. The old key's Anthropic workspace id is not kept, since the new key may not belong to
    that Anthropic workspace.
    """
    member.require(Role.OWNER, member.workspace_id)
    provider = parse_provider(provider)
    key = parse_pasted_key(text, provider, "What was given")
    if len(key) < 12:
        raise Refusal(Code.BAD_KEY, "That is too short to be a key.", "Paste the whole key.")
    if anthropic_workspace.strip() and provider != "anthropic":
        message = "Only an Anthropic key takes an Anthropic workspace."
        raise Refusal(Code.BAD_ANTHROPIC_WORKSPACE, message, "Leave it out.")
    anthropic_workspace = parse_anthropic_workspace(anthropic_workspace, "What was given")
    with encryption.lock(), transaction.atomic():
        member.workspace.lock()
        old_key = find_key(member.workspace, provider)
        old_limit = old_key.limit_microdollars if old_key else None
        _erase(_active_keys(member.workspace, provider))
        return member.workspace.keys.create(
            provider=provider,
            sealed=encryption.encrypt(key, member.workspace_id, provider),
            last_four=key[-4:],
            anthropic_workspace=anthropic_workspace,
            limit_microdollars=limit_microdollars or old_limit,
            created_by=member.user,
        )


def set_key_limit(member: Member, provider: str, limit_microdollars: int | None) -> None:
    """Sets the most that one attempt may spend with a provider key, or removes that limit if given None.

    Runs that are under way keep the limit that they started with, since the limit is part of a setup.
    """
    member.require(Role.OWNER, member.workspace_id)
    provider = parse_provider(provider)
    if not _active_keys(member.workspace, provider).update(limit_microdollars=limit_microdollars):
        raise _no_such_key(provider)


def revoke_key(member: Member, provider: str) -> None:
    """Erases the workspace's key for a provider.

    Attempts that are under way finish with the erased key. Attempts that have not started wait for a new key.
    """
    member.require(Role.OWNER, member.workspace_id)
    provider = parse_provider(provider)
    if not _erase(_active_keys(member.workspace, provider)):
        raise _no_such_key(provider)


def find_key(workspace: Workspace, provider: str) -> ProviderKey | None:
    """Returns the workspace's stored key for a provider or a host, or None."""
    return _active_keys(workspace, provider).first()


def key_for_host(workspace: Workspace, host: str) -> str:
    """Returns the workspace's decrypted API key for a remote host, such as github.com, or "" if it has no key.

    If the local workspace has no stored key, the host's environment variables are tried.
    """
    if key := find_key(workspace, host):
        return decrypt_key(key)
    if workspace.is_local:
        for variable in (remote_hosts.key_variable(host), *_USUAL_VARIABLES.get(host, ())):
            if text := os.environ.get(variable, "").strip():
                return parse_pasted_key(text, host, variable)
    return ""


def decrypt_key(key: ProviderKey) -> str:
    """Returns the text of a stored key. Refuses if the encryption key that it needs has been lost."""
    if secret := encryption.decrypt(key):
        return secret
    repair = NextStep("Put the encryption key back from a backup.", "fullbench restore FILE --repair")
    add_again = NextStep("Or add the key again.", f"fullbench key {key.provider}")
    raise Refusal(Code.KEY_UNREADABLE, f"The stored {key} cannot be decrypted.", repair, add_again)


def rotate_encryption() -> int:
    """Encrypts every stored provider key again under the newest encryption key, and returns how many there are.

    If FULLBENCH_ENCRYPTION_KEYS is set, its first key is used. Otherwise a new key is generated, and the old keys are
    removed from the key file afterwards. If this is interrupted, every provider key can still be decrypted.
    """
    with encryption.lock():
        encryption.add_key()
        with transaction.atomic():
            keys = list(ProviderKey.objects.select_for_update().filter(revoked_at=None))
            for key in keys:
                key.sealed = encryption.encrypt(decrypt_key(key), key.workspace_id, key.provider)
                key.save(update_fields=["sealed"])
        encryption.drop_old_keys()
    return len(keys)


def revoke_unreadable_keys() -> list[ProviderKey]:
    """Revokes and returns the stored provider keys that can no longer be decrypted.

    If the encryption key file is missing or malformed, it is first replaced with a new file.
    """
    with encryption.lock():
        encryption.replace_unusable_file()
        unreadable = encryption.unreadable_keys()
        _erase(ProviderKey.objects.filter(pk__in=[key.pk for key in unreadable]))
    return unreadable


def reencrypt_after_restore(old_data_dir: str) -> None:
    """Encrypts the provider keys of a restored backup under FULLBENCH_ENCRYPTION_KEYS, if that variable is set.

    Every machine of the site has the encryption keys in that variable, and so can then decrypt the provider keys.
    """
    if settings.ENCRYPTION_KEYS:
        try:
            rotate_encryption()
        except Refusal as refusal:
            # The backup's encryption key may be lost for good, which must not stop the restore.
            warn(f"{refusal.message} {refusal.terminal_advice}")


def parse_provider(typed: str) -> str:
    """Returns the provider name or host name under which a key is stored, parsed from what a person typed.

    The text may be a provider's name, or the host or URL of a forge, a package index or a compatible model endpoint.
    """
    name = re.sub(r"^https?://([^/:]+).*", r"\1", typed.strip().lower())
    if name not in PROVIDER_ROWS and not remote_hosts.is_hostname(name):
        # The name is not repeated, since it may be the key itself.
        step = f"Name one of {', '.join(PROVIDER_ROWS)}; or a host, such as github.com."
        raise Refusal(Code.UNKNOWN_PROVIDER, "That is not a provider.", step)
    return name


def parse_pasted_key(text: str, provider: str, source: str) -> str:
    """Extracts a provider key from pasted text that may have quotes or a variable's name around the key.

    Refuses a key that belongs to a different provider. `source` says where the text came from, for the refusal, which
    never repeats the text.
    """
    key = _AROUND_KEY.sub("", text.strip())
    if re.search(r"\.{3}|\*{3}|[…•]", key):
        message = f"{source} holds a key with its middle hidden."
        raise Refusal(Code.BAD_KEY, message, "A provider shows it whole only once.")
    if re.fullmatch(r"[$<{].*|[A-Z]+(_[A-Z]+)+", key):
        raise Refusal(Code.BAD_KEY, f"{source} holds a placeholder or a variable's name.", "Give the key itself.")
    if not re.fullmatch(r"[!-~]{1,1000}", key):
        raise Refusal(Code.BAD_KEY, f"{source} holds something other than a key.", "Paste the key alone.")
    if not remote_hosts.is_hostname(provider):
        _require_key_of(provider, key, source)
    return key


def parse_anthropic_workspace(text: str, source: str) -> str:
    """Parses the pasted id of an Anthropic workspace. Returns "" if the text is blank."""
    workspace_id = text.strip().strip("\"'")
    if workspace_id and not re.fullmatch(r"wrkspc_[0-9A-Za-z]{1,90}", workspace_id):
        # The text is not repeated, since it may be the key itself.
        step = "The id starts with wrkspc_. The Claude Console lists it under Settings, Workspaces."
        raise Refusal(Code.BAD_ANTHROPIC_WORKSPACE, f"{source} is not the id of an Anthropic workspace.", step)
    return workspace_id


def _require_key_of(provider: str, key: str, source: str) -> None:
    """Refuses a key whose prefix shows that a service other than `provider` issued it.

    Sending such a key to `provider` would reveal the other service's secret.
    """
    for issuer, row in PROVIDER_ROWS.items():
        if key.startswith(row.key_prefixes) and issuer != provider:
            message = f"{source} holds a key of {issuer}'s, not {provider}'s."
            raise Refusal(Code.BAD_KEY, message, "Paste the other key.")
    for forge, pattern in _FORGE_TOKEN_PREFIXES.items():
        # Copilot's keys are GitHub tokens.
        if pattern.match(key) and (forge, provider) != ("GitHub", "copilot"):
            step = f"Store it for its host, such as {forge.lower()}.com."
            raise Refusal(Code.BAD_KEY, f"{source} holds a {forge} token, not a key of {provider}'s.", step)


def _no_such_key(provider: str) -> Refusal:
    return Refusal(Code.NOT_FOUND, f"The workspace has no key for {provider}.", NextStep(command="fullbench key"))


def _active_keys(workspace: Workspace, provider: str) -> QuerySet[ProviderKey]:
    return workspace.keys.filter(provider=provider, revoked_at=None)


def _erase(keys: QuerySet[ProviderKey]) -> int:
    return keys.update(revoked_at=Now(), sealed=b"")
