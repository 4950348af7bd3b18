from typing import Any

from django.core.management.base import CommandParser

from benchmarks.runs.models import Version
from benchmarks.terminal.base import BenchmarkCommand
from fullbench.cli.base import Fields
from publishing import terminal
from publishing.community import contributing


class Command(BenchmarkCommand):
    help = "Sign a fork's newest version, and put its entrants on the page that was forked."
    suggests_next = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--withdraw", action="store_true", help="take its newest contribution off the page")

    def act_on_benchmark(self, **options: Any) -> Fields:
        if options["withdraw"]:
            version = contributing.newest_contributed(self.benchmark)
            fields = terminal.contribution_fields(contributing.withdraw(self.member, version))
            self.terminal.say(f"The contribution {fields['id']} is withdrawn.")
            return fields
        contributing.require_fork(self.benchmark)
        fields = terminal.contribution_fields(
            contributing.contribute(self.member, Version.objects.numbered(self.benchmark))
        )
        self.terminal.say(f"It is under Community runs on {fields['address']}, whose creator can rank it.", "bold")
        self.terminal.next(f"fullbench verify {fields['url']}")
        return fields
