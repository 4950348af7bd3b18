"""`fullbench status`, which shows how far each benchmark has come."""

from dataclasses import asdict
from typing import Any

from django.conf import settings

from benchmarks.cli.base import prefer_suite_command
from benchmarks.lifecycle import steps
from benchmarks.models import Benchmark
from fullbench.cli import base
from fullbench.host import database
from fullbench.workspaces.local import find_local_member


class Command(base.Command):
    help = "Show where things stand and what to try next. It changes nothing."
    needs_database = False

    def act(self, **options: Any) -> base.JsonFields:
        is_installed = database.is_installed()
        if is_installed and not database.is_current():
            reason = "The database is from an earlier release; any other command updates it."
            return self._show_nothing(reason, "fullbench serve")
        member = find_local_member() if is_installed else None
        benchmarks = list(Benchmark.objects.of(member)) if member else []
        if not benchmarks:
            return self._show_nothing(f"There are no benchmarks yet in {settings.DATA_DIR}.", "fullbench quickstart")
        listed = [self._show_benchmark(benchmark) for benchmark in benchmarks]
        next_commands = [fields["next"] for fields in listed if fields["next"]]
        if next_commands:
            return {"benchmarks": listed, "next": next_commands[-1]}
        self.terminal.say("Next: fullbench serve", "bold")
        return {"benchmarks": listed, "next": "fullbench serve"}

    def _show_benchmark(self, benchmark: Benchmark) -> base.JsonFields:
        benchmark_steps = steps.all_steps(benchmark)
        next_command = prefer_suite_command(benchmark, steps.next_command(benchmark, benchmark_steps))
        self.terminal.say(f"{benchmark}  {benchmark.source}", "bold")
        for step in benchmark_steps:
            self.terminal.say(f"  {step.name:<10}{step.state:<9}{step.summary}  {step.url}".rstrip())
        self.terminal.say(f"  Next: {next_command}\n" if next_command else "")
        return {
            "name": benchmark.name,
            "repository": benchmark.source.repository,
            "steps": [asdict(step) for step in benchmark_steps],
            "next": next_command,
        }

    def _show_nothing(self, reason: str, next_command: str) -> base.JsonFields:
        self.terminal.say(f"{reason} See `fullbench --help` for the commands.")
        self.terminal.next(next_command)
        return {"benchmarks": [], "next": next_command}
