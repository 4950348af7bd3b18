"""`fullbench import`, which imports another runner's tasks into a private benchmark."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli import imports
from benchmarks.exchange.imports import datasets
from benchmarks.tasks.models import Validity
from fullbench.cli import base
from fullbench.workspaces.local import local_member


class Command(base.Command):
    help = "Bring Harbor, BenchFlow or SWE-bench tasks into a private benchmark, and validate them."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("location", metavar="FROM", help=imports.LOCATION_HELP)
        parser.add_argument("--name", default="", help="the benchmark, which is made if it is new; default: after FROM")
        imports.add_registry_options(parser)

    def act(self, **options: Any) -> base.JsonFields:
        member = local_member()
        with datasets.open_dataset(member, options["location"], options["registry"], options["any_runner"]) as dataset:
            benchmark, tasks = imports.import_dataset(self.terminal, member, dataset, options["name"])
        if any(task["state"] == Validity.VALID for task in tasks):
            self.terminal.next(f"fullbench evaluate --benchmark {benchmark} --setup TOOL:MODEL")
        else:
            self.exit_status = 1
        return {"name": benchmark.name, "tasks": tasks}
