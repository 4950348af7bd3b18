"""`fullbench cancel`, which stops a benchmark's runs or other work."""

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
        open_attempts = {run: run.attempts().open().count() for run in runs}
        stopped = stop.stop_work(self.member, self.benchmark, kinds)
        if not stopped:
            raise self._nothing_to_cancel(options["work"])
        cancelled_runs = []
        for run, count in open_attempts.items():
            if count:
                self.terminal.say(f"Cancelled {format_count(count, 'attempt')} of {run}.")
                cancelled_runs.append({"version": run.version.number, "run": run.number, "attempts": count})
        if other_work := {kind: count for kind, count in stopped.items() if kind != "running"}:
            self.terminal.say(stop.describe_stopped(other_work))
        return {"cancelled": cancelled_runs, "stopped": stopped}

    def _nothing_to_cancel(self, kind: str) -> Refusal:
        """Returns the refusal for a request to cancel a kind of work, such as mining, that has no jobs in progress.

        If the benchmark has another kind of work in progress, the refusal gives the command that cancels that kind.
        """
        noun = {"running": "run", "all": "work"}.get(kind, kind)
        advice = ""
        if other_kind := next(iter(stop.work_in_progress(self.benchmark)), ""):
            advice = f"To stop its {other_kind}, run `fullbench cancel {self.benchmark} --work {other_kind}`."
        return Refusal(Code.NOTHING_TO_CANCEL, f"No {noun} of {self.benchmark} is waiting or under way.", advice)
