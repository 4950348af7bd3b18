"""`fullbench unrank`, which takes an entrant off the leaderboard."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import reports
from benchmarks.cli.base import BenchmarkCommand
from benchmarks.runs.models import Version
from benchmarks.runs.results import unrank
from fullbench.cli.base import JsonFields


class Command(BenchmarkCommand):
    help = "Move an entrant off the leaderboard, for a reason that is published."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("entrant", metavar="CLIENT:MODEL", help="an entrant of the newest version")
        choice = parser.add_mutually_exclusive_group(required=True)
        choice.add_argument("--reason", metavar="TEXT", help="10 to 500 characters")
        choice.add_argument("--undo", action="store_true", help="rank it again")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        version = Version.objects.numbered(self.benchmark)
        still_published = unrank.unrank_entrant(self.member, version, options["entrant"], options["reason"])
        if still_published:
            self.terminal.note(f"{still_published} `fullbench freeze {self.benchmark} --again` makes one.")
        return reports.show_leaderboard(self.terminal, version)
