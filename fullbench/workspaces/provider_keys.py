"""A workspace's provider keys. It has one at a time for each provider."""

import os
import re

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.db.models.functions import Now

from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import caches, remote_hosts
from fullbench.util.notices import warn
from fullbench.workspaces import encryption
from fullbench.workspaces.models import Member, ProviderKey, Role, Workspace

_BEFORE = r"""[\s\ufeff\u200b]*(?:export\s+)?(?:["']?[\w-]*key["']?\s*[=:]\s*|Bearer\s+)?["'“‘`]?"""
_AROUND = re.compile(rf"""(?i)\A{_BEFORE}|["'”’`]?[,;]?[\s\u200b]{{0,20}}\Z""")
# A key sent to the wrong provider is a key given away.
_PREFIXES = {"sk-ant-": "anthropic", "sk-or-": "openrouter", "sk-proj-": "openai", "sk-svcacct-": "openai"}
_FORGE_TOKENS = {"GitHub": re.compile(r"gh[pousr]_|github_pat_"), "GitLab": re.compile(r"glpat-")}
_USUAL_VARIABLES = {"github.com": ("GH_TOKEN", "GITHUB_TOKEN"), "gitlab.com": ("GITLAB_TOKEN",)}


def parse_pasted_key(text: str, provider: str, where: str) -> str:
    """The key alone, from a line that may have quotes or its variable's name around it."""
    key = _AROUND.sub("", text.strip())
    if re.search(r"\.{3}|\*{3}|[…•]", key):
        raise Refusal(
            Code.BAD_KEY, f"{where} holds a key with its middle hidden.", "A provider shows it whole only once."
        )
    if re.fullmatch(r"[$<{].*|[A-Z]+(_[A-Z]+)+", key):
        raise Refusal(Code.BAD_KEY, f"{where} holds a placeholder or a variable's name.", "Give the key itself.")
    if not re.fullmatch(r"[!-~]{1,1000}", key):
        raise Refusal(Code.BAD_KEY, f"{where} holds something other than a key.", "Paste the key alone.")
    owner = next((_PREFIXES[each] for each in _PREFIXES if key.startswith(each)), provider)
    if owner != provider and not remote_hosts.is_hostname(provider):
        raise Refusal(Code.BAD_KEY, f"{where} holds a key of {owner}'s, not {provider}'s.", "Paste the other key.")
    forge = next((name for name, prefix in _FORGE_TOKENS.items() if prefix.match(key)), "")
    if forge and not remote_hosts.is_hostname(provider) and (forge, provider) != ("GitHub", "copilot"):
        step = f"Store it for its host, such as {forge.lower()}.com."
        raise Refusal(Code.BAD_KEY, f"{where} holds a {forge} token, not a key of {provider}'s.", step)
    return key


def parse_anthropic_workspace(text: str, where: str) -> str:
    """Returns the id of an Anthropic workspace as it was pasted, or nothing if the text is blank."""
    given = text.strip().strip("\"'")
    if given and not re.fullmatch(r"wrkspc_[0-9A-Za-z]{1,90}", given):
        # It is not repeated, since it may be the key itself.
        step = "The id starts with wrkspc_. The Claude Console lists it under Settings, Workspaces."
        raise Refusal(Code.BAD_ANTHROPIC_WORKSPACE, f"{where} is not the id of an Anthropic workspace.", step)
    return given


def add_key(
    member: Member, provider: str, text: str, limit_microdollars: int | None = None, anthropic_workspace: str = ""
) -> ProviderKey:
    """Stores a key in the place of the workspace's key for that provider, in runs under way too.

    It keeps the old key's limit. It does not keep its Anthropic workspace, to which the new key may not belong.
    """
    member.require(Role.OWNER, member.workspace_id)
    key = parse_pasted_key(text, provider := parse_provider(provider), "What was given")
    if len(key) < 12:
        raise Refusal(Code.BAD_KEY, "That is too short to be a key.", "Paste the whole key.")
    if anthropic_workspace.strip() and provider != "anthropic":
        raise Refusal(
            Code.BAD_ANTHROPIC_WORKSPACE, "Only an Anthropic key takes an Anthropic workspace.", "Leave it out."
        )
    anthropic_workspace = parse_anthropic_workspace(anthropic_workspace, "What was given")
    with caches.locked(settings.DATA_DIR / "encryption"), transaction.atomic():
        member.workspace.lock()
        old = find_key(member.workspace, provider)
        _revoke(member.workspace, provider)
        return member.workspace.keys.create(
            provider=provider,
            sealed=encryption.seal(key, encryption.owner_of(member.workspace_id, provider)),
            last_four=key[-4:],
            anthropic_workspace=anthropic_workspace,
            limit_microdollars=limit_microdollars or (old.limit_microdollars if old else None),
            created_by=member.user,
        )


def set_key_limit(member: Member, provider: str, limit_microdollars: int | None) -> None:
    """For later runs. A limit is part of a setup, so runs under way keep theirs."""
    member.require(Role.OWNER, member.workspace_id)
    if not _held(member.workspace, provider := parse_provider(provider)).update(limit_microdollars=limit_microdollars):
        raise _missing(provider)


def revoke_key(member: Member, provider: str) -> None:
    """Attempts under way finish on it. The others wait for a new one."""
    member.require(Role.OWNER, member.workspace_id)
    if not _revoke(member.workspace, provider := parse_provider(provider)):
        raise _missing(provider)


def find_key(workspace: Workspace, provider: str) -> ProviderKey | None:
    return _held(workspace, provider).first()


def key_for_host(workspace: Workspace, host: str) -> str:
    """Its stored key, or for the local workspace one from the environment. Empty if there is none."""
    if key := find_key(workspace, host):
        return decrypt_key(key)
    for variable in (remote_hosts.key_variable(host), *_USUAL_VARIABLES.get(host, ())) if workspace.is_local else ():
        if text := os.environ.get(variable, "").strip():
            return parse_pasted_key(text, host, variable)
    return ""


def decrypt_key(key: ProviderKey) -> str:
    if secret := encryption.unseal(bytes(key.sealed), encryption.owner_of(key.workspace_id, key.provider)):
        return secret
    repair = NextStep("Put the encryption key back from a backup.", "fullbench restore FILE --repair")
    add_again = NextStep("Or add the key again.", f"fullbench key {key.provider}")
    raise Refusal(Code.KEY_UNREADABLE, f"The stored {key} cannot be decrypted.", repair, add_again)


def rotate_encryption() -> int:
    """Seals every stored key again under the newest encryption key. Stopped halfway, it loses none."""
    with caches.locked(settings.DATA_DIR / "encryption"):
        encryption.add_key()
        with transaction.atomic():
            held = list(ProviderKey.objects.select_for_update().filter(revoked_at=None))
            for key in held:
                key.sealed = encryption.seal(decrypt_key(key), encryption.owner_of(key.workspace_id, key.provider))
                key.save(update_fields=["sealed"])
        encryption.drop_old_keys()
    return len(held)


def follow_restore(old_data_dir: str) -> None:
    """What the backup's own key sealed is sealed again under the one that every host has. One may be lost for good."""
    if settings.ENCRYPTION_KEYS:
        try:
            rotate_encryption()
        except Refusal as refusal:
            warn(f"{refusal.message} {refusal.terminal_advice}")


def parse_provider(typed: str) -> str:
    """A provider, or a host: that of a forge, a package index or a compatible endpoint."""
    name = re.sub(r"^https?://([^/:]+).*", r"\1", typed.strip().lower())
    if name not in settings.PROVIDER_URLS and not remote_hosts.is_hostname(name):
        # It is not repeated, since it may be the key itself.
        raise Refusal(
            Code.UNKNOWN_PROVIDER,
            "That is not a provider.",
            f"Name one of {', '.join(settings.PROVIDER_URLS)}; or a host, such as github.com.",
        )
    return name


def _missing(provider: str) -> Refusal:
    return Refusal(Code.NOT_FOUND, f"The workspace has no key for {provider}.", NextStep(command="fullbench key"))


def _held(workspace: Workspace, provider: str) -> QuerySet[ProviderKey]:
    return workspace.keys.filter(provider=provider, revoked_at=None)


def _revoke(workspace: Workspace, provider: str) -> int:
    return _held(workspace, provider).update(revoked_at=Now(), sealed=b"")
