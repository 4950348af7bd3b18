"""`fullbench key`, which lists, stores, limits and revokes the workspace's provider keys."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import dollars_argument
from fullbench.cli import base, files
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count, format_dollars
from fullbench.workspaces import provider_keys
from fullbench.workspaces.local import local_member
from fullbench.workspaces.models import Member, ProviderKey


class Command(base.Command):
    help = "List the workspace's provider keys, or store or revoke one."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("provider", metavar="PROVIDER", nargs="?", help="store its key, read from standard input")
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--limit", metavar="USD", type=dollars_argument, help="end each try on it at this cost")
        choice.add_argument("--no-limit", action="store_true", help="take the stored key's limit off")
        choice.add_argument("--revoke", action="store_true", help="erase the provider's key")
        choice.add_argument("--rotate", action="store_true", help="encrypt every stored key under a new one")
        parser.add_argument(
            "--anthropic-workspace", metavar="ID", default="", help="for an Anthropic key that has no single workspace"
        )

    def act(self, **options: Any) -> base.JsonFields:
        member = local_member()
        provider = options["provider"]
        _require_consistent(options)
        if options["rotate"]:
            self.terminal.say(f"Encrypted {format_count(provider_keys.rotate_encryption(), 'key')} again.")
        elif options["revoke"]:
            provider_keys.revoke_key(member, provider)
        elif options["no_limit"]:
            provider_keys.set_key_limit(member, provider, None)
        elif provider:
            _store_key(member, provider_keys.parse_provider(provider), options["limit"], options["anthropic_workspace"])

        keys = list(member.workspace.keys.filter(revoked_at=None))
        self.terminal.table(["Provider", "Key", "Limit an attempt"], map(_key_row, keys))
        if not keys:
            self.terminal.say("No key is stored. Add one with `fullbench key PROVIDER`.")
        field_names = ("provider", "last_four", "limit_microdollars", "anthropic_workspace")
        return {"keys": [{name: getattr(key, name) for name in field_names} for key in keys]}


def _require_consistent(options: dict[str, Any]) -> None:
    """Refuses `fullbench key` options that cannot be combined, such as `--revoke` without a provider."""
    has_provider = bool(options["provider"])
    stores_nothing = options["no_limit"] or options["revoke"]
    needs_provider = options["limit"] or stores_nothing
    if (has_provider and options["rotate"]) or (needs_provider and not has_provider):
        raise Refusal(Code.USAGE, "--limit, --no-limit and --revoke take a provider, and --rotate takes none.")
    if options["anthropic_workspace"] and (stores_nothing or not has_provider):
        advice = "Run `fullbench key anthropic --anthropic-workspace ID`."
        raise Refusal(Code.USAGE, "--anthropic-workspace goes with storing a key.", advice)


def _key_row(key: ProviderKey) -> list[str]:
    workspace = f" in {key.anthropic_workspace}" if key.anthropic_workspace else ""
    limit = format_dollars(key.limit_microdollars) if key.limit_microdollars else "none"
    return [key.provider, f"…{key.last_four}{workspace}", limit]


def _store_key(member: Member, provider: str, limit: int | None, anthropic_workspace: str) -> None:
    """Reads a provider key from standard input, and stores it for the workspace.

    If a key is already stored and `limit` or `anthropic_workspace` is given, an empty input keeps the stored key and
    only changes those settings.
    """
    stored_key = provider_keys.find_key(member.workspace, provider) if limit or anthropic_workspace else None
    hint = "; Enter keeps the stored one" if stored_key else ""
    typed = files.read_secret(f"Key for {provider} (not shown{hint}): ")
    if not stored_key or typed.strip():
        provider_keys.add_key(member, provider, typed, limit, anthropic_workspace)
    elif anthropic_workspace:
        provider_keys.add_key(member, provider, provider_keys.decrypt_key(stored_key), limit, anthropic_workspace)
    else:
        provider_keys.set_key_limit(member, provider, limit)
