"""`fullbench delete`, which deletes a benchmark and its files."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import BenchmarkCommand
from benchmarks.lifecycle import delete
from fullbench.cli.base import JsonFields
from fullbench.error_codes import Code
from fullbench.errors import Refusal


class Command(BenchmarkCommand):
    help = "Delete a private benchmark, or a public one that has no runs, with its files."
    suggests_next = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--yes", action="store_true", help="delete without asking")

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        if reason := delete.reason_against_deleting(self.benchmark):
            raise Refusal(Code.PUBLIC_BENCHMARK, reason)
        if not options["yes"]:
            self.terminal.note(f"This erases {self.benchmark} with its tasks, runs, transcripts and patches, for good.")
            self.terminal.confirm("Go on?")
        delete.delete_benchmark(self.member, self.benchmark)
        self.terminal.say(f"Deleted {self.benchmark} and its files.")
        return {}
