from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.db.models.functions import Now

from fullbench.cli import base
from fullbench.host import caches
from fullbench.operations import install, secret_key
from fullbench.util.text import format_count
from fullbench.workspaces import encryption
from fullbench.workspaces.models import ProviderKey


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
        revoked = self._reset_encryption_key() if options["key"] == "encryption" else self._reset_secret_key()
        return {"key": options["key"], "revoked": revoked}

    def _reset_secret_key(self) -> list[base.JsonFields]:
        if kept := secret_key.reset():
            self.terminal.say(f"The file that was there is now {kept}.")
        self.terminal.say("Made a new secret key. Everyone is signed out, and links in earlier mail no longer work.")
        self.terminal.say("Restart the site and its workers.")
        return []

    def _reset_encryption_key(self) -> list[base.JsonFields]:
        with caches.locked(settings.DATA_DIR / "encryption"):
            encryption.replace_unusable_file()
            unreadable = encryption.unreadable_keys()
            ProviderKey.objects.filter(pk__in=[key.pk for key in unreadable]).update(revoked_at=Now(), sealed=b"")
        self.terminal.say(f"Revoked {format_count(len(unreadable), 'provider key')} that could not be decrypted.")
        for key in unreadable:
            self.terminal.say(f"  The workspace {key.workspace.name} must add its {key} again.")
        return [{"workspace": key.workspace.name, "provider": key.provider} for key in unreadable]
