from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import BenchmarkCommand
from benchmarks.lifecycle import stop
from benchmarks.runs.models import Run
from fullbench.cli.base import JsonFields
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count


class Command(BenchmarkCommand):
    help = "Stop a benchmark's runs or other work, and release the credits. `run` resumes a run."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--work",
            metavar="KIND",
            choices=[*stop.KINDS, "all"],
            default="running",
            help=f"{', '.join(stop.KINDS)} (the default), or all",
        )

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        kinds = list(stop.KINDS) if options["work"] == "all" else [options["work"]]
        runs = Run.objects.filter(version__benchmark=self.benchmark) if "running" in kinds else []
        attempts = {run: size for run in runs if (size := run.attempts().open().count())}
        if not (stopped := stop.stop_work(self.member, self.benchmark, kinds)):
            raise self._nothing_to_cancel(options["work"])
        for run, size in attempts.items():
            self.terminal.say(f"Cancelled {format_count(size, 'attempt')} of {run}.")
        if others := {kind: size for kind, size in stopped.items() if kind != "running"}:
            self.terminal.say(stop.describe_stopped(others))
        listed = [{"version": run.version.number, "run": run.number, "attempts": attempts[run]} for run in attempts]
        return {"cancelled": listed, "stopped": stopped}

    def _nothing_to_cancel(self, asked: str) -> Refusal:
        what = {"running": "run", "all": "work"}.get(asked, asked)
        other = next(iter(stop.work_in_progress(self.benchmark)), "")
        step = f"To stop its {other}, run `fullbench cancel {self.benchmark} --work {other}`." if other else ""
        return Refusal(Code.NOTHING_TO_CANCEL, f"No {what} of {self.benchmark} is waiting or under way.", step)
