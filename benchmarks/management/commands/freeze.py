"""`fullbench freeze`, which freezes the ready tasks into a numbered version."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import runs
from benchmarks.cli.base import BenchmarkCommand
from benchmarks.runs.versions import freezer
from fullbench.cli.base import JsonFields, whole_number


class Command(BenchmarkCommand):
    help = "Freeze the ready tasks into a numbered version."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--minutes",
            type=whole_number(1, freezer.MAX_AGENT_MINUTES),
            default=freezer.DEFAULT_AGENT_MINUTES,
            help="every agent's time limit; default: %(default)s",
        )
        parser.add_argument(
            "--ready", action="store_true", help="leave out whatever is not ready, and publish that reason"
        )
        parser.add_argument("--again", action="store_true", help="make a new version even if nothing has changed")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        rules = freezer.FreezeRules(takes_what_is_ready=options["ready"])
        version = runs.freeze(self.terminal, self.member, self.benchmark, options["minutes"], options["again"], rules)
        tasks = version.tasks.values_list("task__commit__sha", "ref", "revision__digest")
        return {
            "version": version.number,
            "tasks": [{"sha": sha, "ref": ref, "digest": digest} for sha, ref, digest in tasks],
            "exclusions": version.exclusions,
        }
