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
        member, provider = local_member(), options["provider"]
        needs_one = options["limit"] or options["no_limit"] or options["revoke"]
        if options["rotate"] if provider else needs_one:
            raise Refusal(Code.USAGE, "--limit, --no-limit and --revoke take a provider, and --rotate takes none.")
        only_changes = options["no_limit"] or options["revoke"]
        if options["anthropic_workspace"] and (not provider or only_changes):
            step = "Run `fullbench key anthropic --anthropic-workspace ID`."
            raise Refusal(Code.USAGE, "--anthropic-workspace goes with storing a key.", step)
        if options["rotate"]:
            self.terminal.say(f"Encrypted {format_count(provider_keys.rotate_encryption(), 'key')} afresh.")
        elif options["revoke"]:
            provider_keys.revoke_key(member, provider)
        elif options["no_limit"]:
            provider_keys.set_key_limit(member, provider, None)
        elif provider:
            _store(member, provider_keys.parse_provider(provider), options["limit"], options["anthropic_workspace"])
        held = list(member.workspace.keys.filter(revoked_at=None))
        limits = [format_dollars(key.limit_microdollars) if key.limit_microdollars else "none" for key in held]
        rows = [(key.provider, _shown(key), limit) for key, limit in zip(held, limits, strict=True)]
        self.terminal.table(["Provider", "Key", "Limit an attempt"], rows)
        if not held:
            self.terminal.say("No key is stored. Add one with `fullbench key PROVIDER`.")
        shown = ("provider", "last_four", "limit_microdollars", "anthropic_workspace")
        return {"keys": [{name: getattr(key, name) for name in shown} for key in held]}


def _shown(key: ProviderKey) -> str:
    return f"…{key.last_four} in {key.anthropic_workspace}" if key.anthropic_workspace else f"…{key.last_four}"


def _store(member: Member, provider: str, limit: int | None, anthropic_workspace: str) -> None:
    kept = provider_keys.find_key(member.workspace, provider) if limit or anthropic_workspace else None
    asking = f"Key for {provider} (not shown{'; Enter keeps the stored one' if kept else ''}): "
    typed = files.read_secret(asking)
    if not kept or typed.strip():
        provider_keys.add_key(member, provider, typed, limit, anthropic_workspace)
    elif anthropic_workspace:
        provider_keys.add_key(member, provider, provider_keys.decrypt_key(kept), limit, anthropic_workspace)
    else:
        provider_keys.set_key_limit(member, provider, limit)
