"""`fullbench reset-key`: replaces an encryption key or a secret key that is lost for good."""

from typing import Any

from django.core.management.base import CommandParser

from fullbench.cli import base
from fullbench.operations import install, secret_key
from fullbench.util.text import format_count
from fullbench.workspaces import provider_keys


class Command(base.Command):
    help = "Go on without an encryption key or a secret key that is lost for good."
    # Opening the database in the usual way would refuse a lost secret key.
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "key",
            choices=["encryption", "secret"],
            help="`encryption` revokes the provider keys that cannot be decrypted; `secret` signs everyone out",
        )

    def act(self, **options: Any) -> base.JsonFields:
        install.install(checks_secret_key=False)
        if options["key"] == "encryption":
            return {"key": "encryption", "revoked": self._reset_encryption_key()}
        self._reset_secret_key()
        return {"key": "secret", "revoked": []}

    def _reset_secret_key(self) -> None:
        if old_file := secret_key.reset():
            self.terminal.say(f"The file that was there is now {old_file}.")
        self.terminal.say("Made a new secret key. Everyone is signed out, and links in earlier mail no longer work.")
        self.terminal.say("Restart the site and its workers.")

    def _reset_encryption_key(self) -> list[base.JsonFields]:
        revoked = provider_keys.revoke_unreadable_keys()
        self.terminal.say(f"Revoked {format_count(len(revoked), 'provider key')} that could not be decrypted.")
        for key in revoked:
            self.terminal.say(f"  The workspace {key.workspace.name} must add its {key} again.")
        return [{"workspace": key.workspace.name, "provider": key.provider} for key in revoked]
