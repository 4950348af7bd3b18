"""`fullbench contribute` adds a fork's results to the page that it was forked from."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import BenchmarkCommand
from benchmarks.runs.models import Version
from fullbench.cli.base import JsonFields
from publishing import cli
from publishing.community import contributions


class Command(BenchmarkCommand):
    help = "Sign a fork's newest version, and put its entrants on the page that was forked."
    suggests_next = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--withdraw", action="store_true", help="take its newest contribution off the page")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        if options["withdraw"]:
            version = contributions.newest_contributed(self.benchmark)
            fields = cli.contribution_fields(contributions.withdraw(self.member, version))
            self.terminal.say(f"The contribution {fields['id']} is withdrawn.")
            return fields
        contributions.require_fork(self.benchmark)
        version = Version.objects.numbered(self.benchmark)
        fields = cli.contribution_fields(contributions.contribute(self.member, version))
        self.terminal.say(f"It is under Community runs on {fields['address']}, whose creator can rank it.", "bold")
        self.terminal.next(f"fullbench verify {fields['url']}")
        return fields
