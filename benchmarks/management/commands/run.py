from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import evaluations, orders, runs
from benchmarks.cli.base import BenchmarkCommand
from benchmarks.runs.launch import pilots
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Version
from fullbench.cli.base import JsonFields


class Command(BenchmarkCommand):
    help = "Estimate a run of the newest version, ask, and run it; or resume one."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        orders.add_options(parser)
        parser.add_argument("--pilot", action="store_true", help="run `fullbench pilot` first, to learn the cost")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        version = Version.objects.numbered(self.benchmark)
        order = orders.from_options(options)
        if options["dry_run"]:
            return self._dry_run(version, order, options["pilot"])
        if options["pilot"]:
            runs.pilot(self.terminal, self.member, version, order, options["yes"])
        trouble = runs.run(self.terminal, self.member, version, order, options["yes"])
        fields = runs.report(self.terminal, version)
        evaluations.send_on(self.terminal, self.member)
        if trouble:
            self.terminal.announce(trouble, "yellow")
        return {**fields, "complete": not trouble}

    def _dry_run(self, version: Version, order: Order, with_pilot: bool) -> JsonFields:
        self.suggests_next = False
        fields = orders.show_dry_run(self.terminal, self.member, version, order)
        if with_pilot:
            fields["pilot"] = orders.show_pilot(self.terminal, self.member, version, order)
        needs_pilot = bool(pilots.plan_pilot(self.member, version, order).field)
        self.terminal.next(orders.as_command("pilot" if needs_pilot else "run", version, order))
        return fields
