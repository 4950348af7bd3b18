"""`fullbench rotate-key` replaces the site's signing key."""

from typing import Any

from fullbench.cli import base
from publishing.signing import keyring


class Command(base.Command):
    help = "Sign with a new key from now on. What the old one signed still verifies."

    def act(self, **options: Any) -> base.JsonFields:
        key = keyring.rotate()
        self.terminal.say(f"New documents are signed with the key {key.key_id}. Earlier keys are retired.")
        return {"key_id": key.key_id, **keyring.keys_document()}
