from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import orders, runs
from benchmarks.cli.base import BenchmarkCommand
from benchmarks.runs.launch import pilots
from benchmarks.runs.models import Version
from fullbench.cli.base import JsonFields


class Command(BenchmarkCommand):
    help = "Pay for two ungraded attempts of each entrant, and show what a run would cost."
    suggests_next = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        orders.add_options(parser)

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        version = Version.objects.numbered(self.benchmark)
        order = orders.from_options(options)
        plan = pilots.plan_pilot(self.member, version, order)
        spent = 0
        if options["dry_run"] or not plan.field:
            orders.show_pilot(self.terminal, self.member, version, order)
        else:
            spent = runs.pilot(self.terminal, self.member, version, order, options["yes"])
        fields = orders.show_dry_run(self.terminal, self.member, version, order)
        is_still_to_do = options["dry_run"] and plan.field
        self.terminal.next(orders.as_command("pilot" if is_still_to_do else "run", version, order))
        return {**fields, "pilot": plan.as_json(), "spent_microdollars": spent}
