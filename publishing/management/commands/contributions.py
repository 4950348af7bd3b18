"""`fullbench contributions` lists the contributions to a page, and ranks or unranks one."""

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
        shown = Contribution.objects.shown().to(self.benchmark)
        listed = [cli.contribution_fields(contribution) for contribution in shown]
        self.terminal.table(["Id", "Version", "By", "Entrants", "Is"], [_table_row(fields) for fields in listed])
        if not listed:
            self.terminal.say("Nothing has been contributed.")
        return {"contributions": listed}


def _table_row(fields: JsonFields) -> tuple[object, ...]:
    state = "ranked" if fields["ranked"] else "listed"
    return fields["id"], fields["version"], fields["handle"], ", ".join(fields["entrants"]), state
