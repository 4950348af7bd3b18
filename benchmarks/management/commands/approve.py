"""`fullbench approve`, which approves specs."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import tasks
from benchmarks.cli.base import BenchmarkCommand
from benchmarks.tasks.specs import spec_actions
from fullbench.cli.base import JsonFields
from fullbench.error_codes import Code
from fullbench.errors import Refusal


class Command(BenchmarkCommand):
    help = "Approve the specs of some commits, or every clean one."
    name_is_optional = True

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("shas", metavar="SHA", nargs="*", help="commits whose specs to approve")
        parser.add_argument("--all", action="store_true", help="approve each spec that neither leaks nor is too thin")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        if options["all"] == bool(options["shas"]):
            raise Refusal(Code.USAGE, "Say which specs to approve.", "Give either --all or some commits.")
        named_tasks = None if options["all"] else [self.get_task(sha) for sha in options["shas"]]
        spec_actions.approve_specs(self.member, self.benchmark, named_tasks)
        return tasks.show_specs(self.terminal, self.benchmark, only_problems=True)
