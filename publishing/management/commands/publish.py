"""`fullbench publish` signs a version and puts it on a public page."""

import shlex
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import BenchmarkCommand
from benchmarks.runs.models import Version
from fullbench.cli.base import JsonFields
from publishing import cli
from publishing.actions import conditions, publications


class Command(BenchmarkCommand):
    help = "Sign the newest version's results, and put them on a public page."
    suggests_next = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--address", required=True, help="the page will be at /b/ADDRESS")
        parser.add_argument("--title", required=True)
        parser.add_argument("--description", default="")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        conditions.require_public(self.benchmark)
        version = Version.objects.numbered(self.benchmark)
        publication = publications.publish(
            self.member, version, options["address"], options["title"], options["description"]
        )
        fields = cli.show_publication(self.terminal, publication)
        self.terminal.next(f"fullbench serve, or fullbench verify {shlex.quote(fields['snapshot'])}")
        return fields
