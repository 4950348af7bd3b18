"""`fullbench digest`, which prints a task folder's content digest."""

from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser

from benchmarks.exchange import task_files
from fullbench.cli import base


class Command(base.Command):
    help = "Print a task folder's content digest, which is BenchFlow's too."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("folder", metavar="DIR")

    def act(self, **options: Any) -> base.JsonFields:
        digest = task_files.digest_on_disk(Path(options["folder"]).expanduser())
        self.terminal.say(digest)
        return {"digest": digest}
