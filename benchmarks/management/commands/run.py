"""`fullbench run`, which estimates and starts or resumes a run of a benchmark's newest version, and prints scores."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import reports, run_options, runs
from benchmarks.cli.base import BenchmarkCommand
from benchmarks.lifecycle import steps
from benchmarks.runs.launch import pilots
from benchmarks.runs.launch.orders import Order
from benchmarks.runs.models import Version
from benchmarks.runs.results.run_status import RunState
from fullbench.cli.base import JsonFields


class Command(BenchmarkCommand):
    help = "Estimate a run of the newest version, ask, and run it; or resume one."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        run_options.add_options(parser)
        parser.add_argument("--pilot", action="store_true", help="run `fullbench pilot` first, to learn the cost")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        version = Version.objects.numbered(self.benchmark)
        order = run_options.parse_order(options)
        if options["dry_run"]:
            return self._dry_run(version, order, options["pilot"])
        if options["pilot"]:
            runs.run_pilot(self.terminal, self.member, version, order, options["yes"])
        status = runs.run_order(self.terminal, self.member, version, order, options["yes"])
        fields = reports.show_leaderboard(self.terminal, version)
        runs.sync_runs(self.terminal, self.member)
        is_complete = status.state == RunState.FINISHED
        if not is_complete:
            self.terminal.announce(runs.explain_unfinished(status), "yellow")
            self._suggest(steps.resume_command(self.benchmark, status))
        return {**fields, "complete": is_complete}

    def _dry_run(self, version: Version, order: Order, with_pilot: bool) -> JsonFields:
        fields = run_options.show_dry_run(self.terminal, self.member, version, order)
        pilot = pilots.plan_pilot(self.member, version, order)
        if with_pilot:
            self.terminal.announce(pilot.describe())
            fields["pilot"] = pilot.as_json()
        self._suggest(run_options.format_command("pilot" if pilot.setups else "run", version, order))
        return fields

    def _suggest(self, command: str) -> None:
        """Prints `command` as the suggested next step, and turns off the suggestion that is normally printed last."""
        self.suggests_next = False
        self.terminal.next(command)
