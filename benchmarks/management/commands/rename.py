"""`fullbench rename`, which renames a benchmark."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import BenchmarkCommand
from benchmarks.creation import create
from fullbench.cli.base import JsonFields


class Command(BenchmarkCommand):
    help = "Give a benchmark another name. Its public page keeps its address."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("new_name", metavar="NEW_NAME", help="up to 60 letters, digits, dots and dashes")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        old_name = self.benchmark.name
        create.rename_benchmark(self.member, self.benchmark, options["new_name"])
        self.terminal.say(f"{old_name} is now named {self.benchmark}.")
        return {}
