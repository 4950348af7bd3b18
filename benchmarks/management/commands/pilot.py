"""`fullbench pilot`, which pays for a few ungraded attempts to learn what a run would cost."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import run_options, runs
from benchmarks.cli.base import BenchmarkCommand
from benchmarks.runs.launch import pilots
from benchmarks.runs.models import Version
from fullbench.cli.base import JsonFields


class Command(BenchmarkCommand):
    help = "Pay for two ungraded attempts of each entrant, and show what a run would cost."
    suggests_next = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        run_options.add_options(parser)

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        version = Version.objects.numbered(self.benchmark)
        order = run_options.parse_order(options)
        pilot = pilots.plan_pilot(self.member, version, order)
        spent = 0
        if options["dry_run"] or not pilot.setups:
            self.terminal.announce(pilot.describe())
        else:
            spent = runs.run_pilot(self.terminal, self.member, version, order, options["yes"])
        fields = run_options.show_dry_run(self.terminal, self.member, version, order)
        next_command = "pilot" if options["dry_run"] and pilot.setups else "run"
        self.terminal.next(run_options.format_command(next_command, version, order))
        return {**fields, "pilot": pilot.as_json(), "spent_microdollars": spent}
