"""`fullbench verify` checks a signed page or snapshot."""

from typing import Any

from django.core.management.base import CommandParser

from fullbench.cli import base
from publishing import cli


class Command(base.Command):
    help = "Check a snapshot's signature, and recompute its scores."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("source", metavar="URL_OR_FILE", help="a page, or its snapshot.json")
        parser.add_argument("--keys", metavar="URL_OR_FILE", help="default: the site's, or this machine's for a file")
        parser.add_argument("--regrade", action="store_true", help="rebuild the tasks, and grade the patches again")

    def act(self, **options: Any) -> base.JsonFields:
        fields = cli.verify_and_report(self.terminal, options["source"], options["keys"], options["regrade"])
        self.exit_status = 0 if fields["ok"] else 1
        return fields
