from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import BenchmarkCommand
from fullbench.cli.base import JsonFields
from publishing import cli
from publishing.community import contributions
from publishing.models import Contribution


class Command(BenchmarkCommand):
    help = "List what others have contributed to a benchmark's page, or move one into or out of the ranking."
    suggests_next = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--rank", metavar="ID", help="rank it with your own entrants")
        choice.add_argument("--unrank", metavar="ID", help="move it back to Community runs")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        if ref := options["rank"] or options["unrank"]:
            contributions.set_ranked(self.member, self.benchmark, ref, bool(options["rank"]))
        rows = [cli.contribution_fields(each) for each in Contribution.objects.shown().to(self.benchmark)]
        self.terminal.table(
            ["Id", "Version", "By", "Entrants", "Is"],
            [
                (
                    row["id"],
                    row["version"],
                    row["handle"],
                    ", ".join(row["entrants"]),
                    "ranked" if row["ranked"] else "listed",
                )
                for row in rows
            ],
        )
        if not rows:
            self.terminal.say("Nothing has been contributed.")
        return {"contributions": rows}
