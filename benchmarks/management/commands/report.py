"""`fullbench report`, which shows a version's leaderboard."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import reports
from benchmarks.cli.base import BenchmarkCommand
from benchmarks.runs.models import Version
from fullbench.cli.base import JsonFields, whole_number


class Command(BenchmarkCommand):
    help = "Show the leaderboard."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("number", metavar="VERSION", nargs="?", type=whole_number(1, 10**6), help="default: newest")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        return reports.show_leaderboard(self.terminal, Version.objects.numbered(self.benchmark, options["number"]))
