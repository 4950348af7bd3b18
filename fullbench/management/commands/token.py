"""`fullbench token`: creates an API token for the local workspace."""

from typing import Any

from django.core.management.base import CommandParser

from fullbench.cli import base
from fullbench.host import site
from fullbench.workspaces import api_tokens
from fullbench.workspaces.local import local_member


class Command(base.Command):
    help = "Make an API token for the local workspace, and print it once."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--scope", action="extend", nargs="+", help="read, write or publish; default: all three")
        parser.add_argument("--name", default="The command line", help="what will use it")

    def act(self, **options: Any) -> base.JsonFields:
        scopes = api_tokens.parse_scopes(options["scope"] or list(api_tokens.SCOPES))
        token = api_tokens.create_token(local_member(), options["name"], scopes)
        # The token is all that goes to stdout, so that TOKEN=$(fullbench token) works.
        self.terminal.say(token)
        self.terminal.note(f"It has {', '.join(scopes)}. Send it as a bearer token to {site.origin()}/mcp or /a2a.")
        return {"token": token, "scopes": scopes}
